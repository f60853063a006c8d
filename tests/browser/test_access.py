"""Every page suits a screen reader, a keyboard, a phone and a dark room."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fitting import mixed_table


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload(mixed_table().rename(columns={"z": "zinc level"}).to_dict("list"))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1300), ("dark", 375)])
def test_no_page_has_a_serious_fault_or_overflows(page, server, dataset, scheme, width):
    run, other = (server.run(dataset, f"y ~ poly(x, {k})")["id"] for k in (1, 2))
    searched = server.run(dataset, None, search={"target": "y"})["id"]
    paths = ["/", f"/datasets/{dataset['id']}", "/runs", f"/compare?run={run}&run={other}", "/docs"]
    paths += [f"/runs/{run}?tab={tab}&hands_on=1" for tab in ("result", "check", "use", "edit")]
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    faults = []
    for path in [*paths, f"/runs/{searched}", "/runs/none"]:
        page.goto(path)
        expect(page.locator(".chart:not([data-drawn])")).to_have_count(0)
        faults += [
            (path, own["id"], own["nodes"][0]["html"][:120])
            for own in Axe().run(page).response["violations"]
            if own["impact"] in {"serious", "critical"}
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "too wide"))
    assert faults == []


def test_the_formula_box_completes_names_and_marks_errors(page, dataset):
    page.goto(f"/datasets/{dataset['id']}")
    box = page.locator("[name=formula]")
    box.fill("")
    box.press_sequentially("y ~ log(Zi")
    page.keyboard.press("Tab")
    box.press_sequentially(") + 量 + x")
    expect(box).to_have_value("y ~ log(`zinc level`) + 量 + x")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("no column 量")
    assert box.evaluate("(box) => box.value.slice(box.selectionStart, box.selectionEnd)") == "量"
    expect(box).to_be_focused()
