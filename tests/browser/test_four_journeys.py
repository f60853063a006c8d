"""The journeys of docs/journeys.md, by pointer and by keyboard."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.optimize import curve_fit

from tests.browser.charts import drawn_series, drawn_titles
from tests.fitting import CASES
from tests.server import serve
from tests.tables.writers import workbook

PLANT = "year,height\n1,1\n1.5,1.2\n2,2\n2.5,2.2\n3,2.5"


@pytest.fixture
def server(request, server, tmp_path):
    """An empty one. The walk by keyboard need not prove that again, and starting one is slow."""
    if "Keyboard" in request.node.name:
        yield server
        return
    with serve(tmp_path / "data", workers=1) as running:
        yield running


def paste(user, text):
    user.page.goto("/")
    user.type(user.page.get_by_label("Or paste cells"), text)
    user.button("Use pasted table")
    expect(user.page.get_by_role("button", name="Fit", exact=True)).to_be_enabled()


def fit(user):
    user.button("Fit")
    expect(user.page.locator(".verdict")).to_be_visible()


def test_an_analyst_leaves_with_an_excel_formula(page, user):
    rng = np.random.default_rng(0)
    rows = [["2024年门店销售汇总"], [], ["序号", "地区", "面积（㎡）", "销售额（万元）"]]
    for number in range(1, 121):
        region, area = str(rng.choice(["华东", "华北", "华南"])), int(rng.integers(40, 300))
        sales = area * {"华东": 2.0, "华北": 1.2, "华南": 1.6}[region] + rng.normal(0, 8)
        rows.append([number, region, area, round(sales, 1)])
    rows += [
        ["合计", None, *(sum(row[j] for row in rows[3:]) for j in (2, 3))],
        [],
        ["注：未经审计"],
    ]

    page.goto("/")
    user.upload(page.locator("#file"), "门店.xlsx", workbook(rows))
    expect(page.locator(".intro")).to_contain_text("120 rows")
    assert drawn_titles(page) == ["销售额（万元） against 面积（㎡）"]
    user.button("Find a model")
    expect(page.locator("h1")).to_contain_text(re.compile(r"RMSE\) is \d\.\d+ on 24 test rows"))
    expect(page.locator("#candidate-heading")).to_contain_text("A separate slope")
    expect(page.locator(".intro")).to_contain_text("Left out 序号")
    user.link("Use")
    expect(page.get_by_label("Cell of 面积（㎡）")).to_have_value("C2")
    expect(page.locator("#exported")).to_contain_text('EXACT(B2,"华东")')
    user.button("Copy")
    expect(page.locator("#export").get_by_role("button", name="Copied")).to_be_visible()
    expect(page.locator("#announcer")).to_have_text("Copied")


def test_a_lab_scientist_reads_unknowns(page, user):
    paste(user, (CASES / "4pl-inverse/data.csv").read_text().replace(",", "\t"))
    user.choose(page.get_by_label("Shape"), "Four-parameter logistic (4PL)")
    user.unfold("Rows, weights and errors")
    user.type(page.locator("[name=weights]"), "1/od^2")
    fit(user)
    steps = np.diff(np.unique(drawn_series(page, "Scatter", chart=1)[0]["x"]))
    assert steps.max() < 1.5 * steps.min()  # the dilutions are spread evenly
    user.link("Use")
    user.type(page.get_by_label("Measured od"), "1.2\n0.4\n3")
    user.button("Read off")
    cells = page.locator("#invert tbody td")
    expect(cells.last).to_contain_text("above the curve")
    expect(page.get_by_role("region", name="Unknowns")).to_be_focused()
    value, (low, high) = float(cells.nth(1).inner_text()), cells.nth(2).inner_text().split(" to ")
    conc, od = np.loadtxt(CASES / "4pl-inverse/data.csv", delimiter=",", skiprows=1).T

    def curve(x, bottom, top, middle, h):
        return bottom + (top - bottom) * x**h / (middle**h + x**h)

    bottom, top, middle, h = curve_fit(curve, conc, od, [0.1, 2.4, 12, 1.2], sigma=od)[0]
    assert value == pytest.approx(middle * ((1.2 - bottom) / (top - 1.2)) ** (1 / h), 1e-3)
    assert float(low) < value < float(high)


def test_a_teacher_shows_solvers_and_overfitting_and_shares_a_link(page, user):
    paste(user, PLANT)
    dataset = page.url
    for method, field, text, rmse in (
        ("A guess", "at", "a = 1, b = 1", "1.23"),
        ("Grid", "ranges", "a from -2 to 2 by 0.05\nb from -2 to 2 by 0.05", "0.13"),
        ("Gradient descent", "at", "", "0.13"),
    ):
        page.goto(dataset)
        user.choose(page.get_by_label("Shape"), "Straight line")
        user.unfold("Solver, start and bounds")
        user.choose(page.locator("[name=method]"), method)
        user.type(page.locator(f"[name={field}]"), text)
        fit(user)
        expect(page.locator("h1")).to_contain_text(f"training RMSE {rmse}")

    page.goto("/")
    user.press(page.get_by_role("button", name="An orchard"))
    user.press(page.locator("#candidates tr", has_text="overfitting").last.get_by_role("link"))
    expect(page.locator("#candidate-heading")).to_contain_text("overfitting")
    user.link("√SSE/n")
    expect(page.locator(".caution")).to_be_visible()
    shown = page.locator("#candidate-heading").inner_text(), drawn_titles(page)
    other = page.context.new_page()
    other.goto(page.url)
    assert (other.locator("#candidate-heading").inner_text(), drawn_titles(other)) == shown
    expect(other.locator("#measure-root_sse_over_n")).to_have_attribute("aria-current", "true")


def test_an_engineer_moves_a_name_under_load(page, server, tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "journeys.md").read_text(encoding="utf-8")
    (tmp_path / "plant.csv").write_text(PLANT)
    upload, fit_line, predict, name, ask, *move = re.findall(r"^curl .*", guide, re.MULTILINE)
    ids = {"localhost:8000": f"--noproxy '*' {server.url}"}

    def call(line):
        for placeholder, value in ids.items():
            line = line.replace(placeholder, value)
        return json.loads(subprocess.check_output(f"{line} -sf", shell=True, cwd=tmp_path))

    ids["DATASET_ID"] = call(upload)["id"]
    ids["RUN_ID"] = call(fit_line)["id"]
    assert call(predict)["predictions"][0]["value"] == pytest.approx(3.38)
    call(name)
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(call, [ask] * 80)
        ids["RUN_ID"] = call(move[0])["id"]
        call(move[1])
        assert {own["predictions"][0]["status"] for own in answers} == {"ok"}
    assert call(ask)["run"] == ids["RUN_ID"]
    page.goto("/")
    page.get_by_role("link", name="height", exact=True).click()
    expect(page).to_have_url(re.compile(ids["RUN_ID"]))
