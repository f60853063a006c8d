"""From a finding to a refit, a prediction and an export; and other ways to take a model away."""

import io
import re
import secrets

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.charts import drawn_series, drawn_titles
from tests.fitting import CASES, mixed_table

HOSTILE = "</script><img src=x onerror=alert(1)>$$x$$"


def downloaded(page, action):
    with page.expect_download() as download:
        action()
    return download.value.path()


def test_finding_refit_predict_export(page, server, mixed):
    first = server.run(mixed, "y ~ x + z")
    page.goto(f"/runs/{first['id']}")
    expect(page.locator("[data-code=hidden_category]")).to_contain_text("g explains")
    page.get_by_role("button", name="Add g*x").click()
    expect(page.locator("h1")).to_contain_text("y ~ x + z + g + g:x should hold up best")
    run = {"id": page.url.rpartition("/")[2]}

    page.get_by_role("link", name="Use", exact=True).click()
    form, row = page.locator("#predict"), {"x": 4, "z": 20, "g": "b"}
    form.get_by_role("button", name="Predict", exact=True).click()
    expect(form.locator(".answer")).to_contain_text("x is missing")
    expect(page.locator("#announcer")).to_contain_text("x is missing")
    form.locator("[data-input=x]").fill("4")
    form.locator("[data-input=z]").fill("20")
    form.locator("[data-input=g]").select_option("b")
    form.get_by_role("button", name="Predict", exact=True).click()
    (wanted,) = server.predict(run, row)
    expect(form.locator(".answer")).to_have_text(
        "{value:.4g}95% interval: {lower:.4g} to {upper:.4g}".format(**wanted)
    )
    file = {"name": "new.csv", "mimeType": "text/csv", "buffer": b"g,z,x\nb,20,4\n"}
    answer = downloaded(page, lambda: page.locator("#predict-file").set_input_files(file))
    assert pd.read_csv(answer).prediction_value[0] == pytest.approx(wanted["value"])

    expect(page.locator("#exported")).to_contain_text("=IF(ISNUMBER(A2)")
    page.get_by_label("Cell of x").fill("Q9")
    expect(page.locator("#exported")).to_contain_text("=IF(ISNUMBER(Q9)")
    page.get_by_label("Python").check()
    expect(page.locator("#exported")).to_contain_text("def predict")
    module = {}
    exec(downloaded(page, page.locator("#export-file").click).read_text(), module)
    assert module["predict"](row) == pytest.approx(wanted["value"])

    page.locator("#serve").get_by_label("Name").fill("growth")
    page.get_by_role("button", name="Point the name here").click()
    expect(page.locator("#serve pre")).to_contain_text("/api/models/growth/predict")
    assert server.get("/api/models/growth")["run"] == run["id"]


def test_hovering_names_the_row_and_charts_save_as_images(page, server, mixed):
    page.goto(f"/runs/{server.run(mixed, 'y ~ g*x')['id']}?tab=check")
    titles = drawn_titles(page)
    assert {"Q–Q plot", "Effect of g", "Residuals against x", "Learning curve"} <= set(titles)
    chart = titles.index("Residuals against fitted values")
    (points,) = drawn_series(page, "Scatter", chart)
    top = points["y"].index(max(points["y"]))
    box = page.locator(".chart").nth(chart)
    place = box.evaluate(
        """(box, [x, y]) => {
            const { frame } = [...Bokeh.index].find((view) => box.contains(view.el));
            return { x: frame.x_scale.compute(x), y: frame.y_scale.compute(y) };
        }""",
        [points["x"][top], points["y"][top]],
    )
    box.hover(position=place)
    expect(page.locator(".bk-tooltip-row-value").first).to_have_text(f"{points['row'][top]:.0f}")
    saved = downloaded(page, page.get_by_label("Save Q–Q plot as an image").click)
    picture = Image.open(io.BytesIO(saved.read_bytes())).convert("RGB")
    assert sum(n for n, (r, _, b) in picture.getcolors(1 << 20) if b > r + 80) > 500  # the points


def test_reading_unknowns_off_a_curve(page, server):
    formula = "od = lo + (hi - lo)*conc^h/(c^h + conc^h)"
    run = server.run(server.upload(CASES / "4pl-inverse/data.csv"), formula)
    page.goto(f"/runs/{run['id']}?tab=use")
    page.get_by_label("Measured od").fill("1.2\n2.6")
    page.get_by_role("button", name="Read off").click()
    rows = page.locator("#invert tbody tr")
    expect(rows.first.locator("td")).to_have_text(["1.2", "11.37", "10.66 to 12.13", ""])
    expect(rows.last).to_contain_text("above the curve")
    expect(page.get_by_role("region", name="Recovery").locator("tbody tr")).to_have_count(14)


def test_edit_rename_find_and_compare(page, user, server, mixed):
    word = f"quince{secrets.token_hex(3)}"  # the server is shared
    run = server.run(mixed, "y ~ poly(x, d)", sweep={"d": [1, 2]}, cv={"kind": "loo"})
    page.goto(f"/runs/{run['id']}?tab=edit")
    user.type(page.get_by_label("Name of this run"), f"{word} one")
    user.button("Save the name")
    expect(page.locator("#rename").get_by_role("status")).to_have_text("Saved.")
    expect(page.get_by_role("button", name="Save the name")).to_be_focused()
    expect(page).to_have_title(re.compile(f"{word} one"))
    expect(page.get_by_label("Breadcrumb")).to_contain_text(f"{word} one")
    user.type(page.get_by_label("Formula"), "y ~ q")
    user.button("Rerun")
    expect(page.locator("#rerun .problem")).to_contain_text("no column q")
    user.type(page.get_by_label("Formula"), "y ~ g*x")
    user.button("Rerun")
    expect(page.locator(".intro")).to_contain_text(
        "y ~ g*x · 96 training rows · 24 test rows · leave"
    )

    other = server.run(mixed, "y ~ z")
    server.json("PATCH", f"/api/runs/{other['id']}", json={"name": f"{word} two"})
    user.link("Runs")
    user.type(page.get_by_label("Search runs"), word.capitalize())
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        user.tick(box)
    user.button("Compare")
    assert drawn_series(page, "Text")[0]["text"] == [f"{word} two", f"{word} one"]
    expect(page.locator(".findings")).to_contain_text("different folds")
    user.button("Rerun them together")
    expect(page.locator("#candidates tbody tr")).to_have_count(2)


def test_the_report_opens_with_no_server(browser, server, tmp_path):
    data = mixed_table().rename(columns={"x": HOSTILE}).replace({"g": {"a": HOSTILE}})
    run = server.run(server.upload(data.to_dict("list"), name=HOSTILE), f"y ~ g + `{HOSTILE}`")
    (path := tmp_path / "report.html").write_bytes(
        server.http.get(f"/api/runs/{run['id']}/report").content
    )
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.goto(path.as_uri())
    assert {"Fitted curve", f"Effect of {HOSTILE}", "Learning curve"} <= set(drawn_titles(page))
    assert (faults, page.locator("img").count()) == ([], 0)
    page.context.close()


def test_a_printed_report_has_its_whole_tables(browser, server):
    data = mixed_table(300).assign(shop=[f"s{row % 50}" for row in range(300)])
    run = server.run(server.upload(data.to_dict("list")), "y ~ x + shop")
    page = browser.new_context(offline=True, viewport={"width": 720, "height": 960}).new_page()
    page.set_content(server.http.get(f"/api/runs/{run['id']}/report").text)
    cut_off = "boxes => boxes.filter((box) => box.scrollHeight > box.clientHeight + 1).length"
    boxes = page.locator(".scroll, .equation")
    assert boxes.evaluate_all(cut_off) > 0
    page.emulate_media(media="print")
    assert boxes.evaluate_all(cut_off) == 0
    page.context.close()
