"""Behind nginx, with TLS and a path prefix, configured as the docs say."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.charts import drawn_titles
from tests.fitting import mixed_table
from tests.server import free_port, serve, wait_until

DOCUMENTED = Path(__file__).parents[2] / "docs" / "nginx.conf"


@pytest.fixture
def public_url(tmp_path, lacking):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        lacking("nginx is not installed")
    port, files = free_port(), tmp_path / "example.org"
    url = f"https://127.0.0.1:{port}/leastwise"
    certificate = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    keys = ["-subj", "/CN=localhost", "-keyout", f"{files}.key", "-out", f"{files}.crt"]
    subprocess.run([*certificate, *keys], check=True, capture_output=True)
    with serve(tmp_path / "data", public_url=url, token="sesame", workers=1) as server:
        site = DOCUMENTED.read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
        site = site.replace("/etc/ssl", str(tmp_path)).replace("http://127.0.0.1:8000", server.url)
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        scratch = " ".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
        (conf := tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}\n"
            f"http {{ access_log off; {scratch}\n{site}}}"
        )
        with subprocess.Popen([nginx, "-c", conf, "-e", "stderr"]) as proxy:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield url
            proxy.terminate()


def test_everything_works_under_a_prefix(browser, public_url):
    page, faults = browser.new_context(ignore_https_errors=True).new_page(), []
    page.on("pageerror", faults.append)
    page.on("response", lambda answer: answer.status >= 400 and faults.append(answer.url))
    page.goto(f"{public_url}/runs?q=x")
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{public_url}/runs?q=x")
    (cookie,) = page.context.cookies()
    assert (cookie["path"], cookie["secure"]) == ("/leastwise", True)

    page.get_by_role("link", name="Leastwise").click()
    table = mixed_table(9_000).to_csv(index=False).encode()
    page.locator("#file").set_input_files(
        {"name": "t.csv", "mimeType": "text/csv", "buffer": table}
    )
    page.get_by_role("button", name="Fit", exact=True).click()
    expect(page.locator(".verdict")).to_be_visible()
    for tab in "Check", "Use", "Edit", "Result":
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator("[aria-current=page]")).to_have_text(tab)
        addresses = page.evaluate("[...document.querySelectorAll('a[href]')].map((a) => a.href)")
        assert all(address.startswith(public_url) for address in addresses)
        if tab == "Edit":
            expect(page.locator("#command")).to_contain_text(f"curl {public_url}/api/runs")
    assert "Fitted curve" in drawn_titles(page)

    page.goto(public_url)
    page.get_by_role("button", name="A growing plant").click()
    page.get_by_role("link", name="A growing plant").click()
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    page.get_by_role("button", name="Delete dataset").click()
    expect(page).to_have_url(f"{public_url}/")
    assert ("It has 1 run" in questions[0], faults) == (True, [])
    page.context.close()
