import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.browser.users import Keyboard, Pointer
from tests.fitting import mixed_table

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")  # while it lives, no other test can start an event loop
def browser(lacking):
    """The system's Chromium if there is one, else the one that Playwright installed."""
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=next(filter(None, found), None))
        except Error as fault:
            lacking(f"Chromium cannot be started: {fault.message.splitlines()[0]}")
        yield launched


@pytest.fixture
def page(browser, server):
    """Fails its test on any script error, policy violation or request to another site."""
    context = browser.new_context(base_url=server.url, viewport={"width": 1300, "height": 950})
    page, faults = context.new_page(), []

    def on_console(message):
        if message.type in {"error", "warning"} and "status of 4" not in message.text:
            faults.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    context.close()
    assert faults == []


@pytest.fixture(params=[Pointer, Keyboard])
def user(request, page):
    return request.param(page)


@pytest.fixture
def keyboard(page):
    return Keyboard(page)


@pytest.fixture(scope="package")
def mixed(server):
    return server.upload(mixed_table().to_dict("list"))
