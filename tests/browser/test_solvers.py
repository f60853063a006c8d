import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.charts import drawn_series, drawn_titles


def choose_line(page, plant, method):
    page.goto(f"/datasets/{plant['id']}")
    page.get_by_label("Shape").select_option(label="Straight line")
    expect(page.locator("[name=formula]")).to_have_value("height = a*year + b")
    page.get_by_text("Solver, start and bounds").click()
    page.locator("[name=method]").select_option(method)


def live_curve(page):
    (line,) = drawn_series(page, "Line", chart=page.locator(".chart").count() - 1)
    return np.polyfit(line["x"], line["y"], 1)


def test_the_plant_from_a_guess_to_the_optimum(page, plant):
    sse, verdict = page.locator("#sse"), page.locator("#within")
    choose_line(page, plant, "guess")
    page.get_by_label("Values", exact=True).fill("a = 1, b = 1")
    page.get_by_role("button", name="Fit").click()
    expect(sse).to_have_text("7.63")
    page.get_by_label("Tolerance").fill("0.5")
    expect(verdict).to_have_text("above tolerance")
    page.get_by_label("b", exact=True).fill("0")
    expect(sse).to_have_text("0.43")
    expect(verdict).to_have_text("within tolerance")
    assert live_curve(page) == pytest.approx([1, 0], abs=1e-9)

    choose_line(page, plant, "grid")
    page.locator("[name=at]").fill("a = 1")
    page.locator("[name=ranges]").fill("b from -1 to 1 by 0.05")
    expect(page.locator("#grid-size")).to_have_text("40 points")
    page.get_by_role("button", name="Fit").click()
    expect(sse).to_have_text("0.19")
    assert {"Loss along b", "Loss surface", "Loss by step"} <= set(drawn_titles(page))

    choose_line(page, plant, "gradient")
    page.get_by_role("button", name="Fit").click()
    expect(sse).to_have_text("0.088")
    page.locator("#step").fill("0")
    expect(sse).to_have_text("17.53")
    assert live_curve(page) == pytest.approx([0, 0], abs=1e-9)
    page.locator("#step").press("End")
    expect(sse).to_have_text("0.088")
    assert live_curve(page) == pytest.approx([0.8, 0.18], abs=1e-5)

    page.get_by_role("button", name="Compare solvers").click()
    rows = page.get_by_role("region", name="Solvers").locator("tbody th")
    expect(rows).to_have_text(["gradient", "exact", "coordinate", "sgd", "adagrad", "adam"])
    drawn_titles(page)


def test_too_large_a_grid_is_refused_in_the_builder(page, plant):
    choose_line(page, plant, "grid")
    page.locator("[name=ranges]").fill("a from 0 to 2 by 0.00001\nb from 0 to 2 by 0.00001")
    expect(page.locator("#grid-size")).to_have_text("40,000,000,000 points")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator("#problem")).to_contain_text("0.0002 for a")


def test_the_assay_example_can_be_tried_by_hand(page):
    page.goto("/")
    page.get_by_role("button", name="dose–response").click()
    expect(page.locator("h1")).to_contain_text("ec50")
    page.get_by_role("link", name="Try it by hand").click()
    expect(page.locator("#within")).to_have_text("within tolerance")
    page.locator("#view-q").select_option("ec50")
    expect(page.locator("#hands-on figcaption").first).to_contain_text("top, h")
    drawn_titles(page)
    page.get_by_label("ec50", exact=True).fill("30")
    expect(page.locator("#within")).to_have_text("above tolerance")


@pytest.mark.parametrize(
    ("formula", "spec"),
    [
        ("y ~ x", {"solver": {"method": "gradient", "learning_rate": 9, "standardize": False}}),
        (
            "log(y) ~ g*x",
            {"solver": {"method": "adam"}, "penalty": {"kind": "ridge", "lambda": [1, 9]}},
        ),
        ("y = a", {"solver": {"method": "coordinate"}, "weights": {"value": "w"}}),
        ("y = a[h]*log(b + x)", {"solver": {"method": "guess", "at": {"b": -5}}}),
    ],
)
def test_awkward_searches_still_draw(page, server, mixed, formula, spec):
    run = server.run(mixed, formula, **spec)
    page.goto(f"/runs/{run['id']}")
    expect(page.locator("#within")).to_contain_text("tolerance")
    assert drawn_titles(page)
