"""From an example, a file or pasted cells, through the builder, to a run's charts."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from tests.browser.charts import click_chart, drawn_series, drawn_titles
from tests.fitting import mixed_table
from tests.server import serve

DATA = mixed_table().drop(columns=["fold", "w", "k"])


def run_of(server, page):
    page.wait_for_url("**/runs/*")
    return server.get("/api/runs/" + re.search(r"/runs/(\w+)", page.url)[1], wait=60)


def test_from_the_plant_example_to_a_clicked_candidate(page, server):
    page.goto("/")
    page.get_by_role("button", name="A growing plant").click()
    expect(page.locator("h1")).to_contain_text("degree = 1 should hold up best")
    expect(page.locator(".equation")).to_have_text("height = 0.18 + 0.8*year")
    assert drawn_titles(page) == ["Loss against degree", "Fitted curve"]
    train, cv = drawn_series(page, "Line")
    assert train["y"][0] == approx((0.088 / 5) ** 0.5)
    assert cv["y"] == approx([c["cv"]["rmse"] for c in run_of(server, page)["candidates"]])
    (curve,) = drawn_series(page, "Line", chart=1)
    assert curve["y"] == approx(0.18 + 0.8 * np.array(curve["x"]))

    click_chart(page, 0.85)
    expect(page.locator("#candidate h2")).to_have_text("degree = 3 overfitting")
    (curve,) = drawn_series(page, "Line", chart=1)
    cubic = np.polyfit([1, 1.5, 2, 2.5, 3], [1, 1.2, 2, 2.2, 2.5], 3)
    assert curve["y"] == approx(np.polyval(cubic, curve["x"]))
    page.get_by_role("link", name="√SSE/n").click()
    expect(page.locator(".caution")).to_contain_text("not comparable")
    assert drawn_series(page, "Line")[0]["y"][0] == approx(0.088**0.5 / 5)
    page.reload()
    expect(page.locator("#candidate tbody tr")).to_have_count(4)
    assert len(drawn_titles(page)) == 2


def test_the_orchard_compares_formulas(page):
    page.goto("/")
    page.get_by_role("button", name="An orchard").click()
    expect(page.locator("h1")).to_contain_text("variety*poly(girth, 2)")
    assert len({tuple(curve["y"]) for curve in drawn_series(page, "Line", chart=1)}) == 3
    click_chart(page, 0.7, 0.8)
    expect(page.locator("#candidate h2")).to_contain_text("ridge")
    assert drawn_titles(page) == [
        "Loss by formula",
        "Loss against λ",
        "Coefficient paths",
        "Fitted curve",
    ]


def test_building_a_model_without_typing(page, server):
    page.goto("/")
    file = {
        "name": "mixed.csv",
        "mimeType": "text/csv",
        "buffer": DATA.to_csv(index=False).encode(),
    }
    page.locator("#file").set_input_files(file)
    formula = page.locator("[name=formula]")
    expect(formula).to_have_value("y ~ poly(x, degree)")
    page.get_by_label("z", exact=True).check()
    expect(page.locator("figure h3")).to_have_text("y against z")
    page.get_by_label("Degree to").fill("3")
    page.get_by_label("A curve for each").select_option("g")
    expect(formula).to_have_value("y ~ g*(poly(x, degree) + poly(z, degree))")
    page.get_by_text("Penalty", exact=True).click()
    page.get_by_label("Kind").select_option("ridge")
    page.get_by_label("λ values").fill("0, 1, 100")
    page.get_by_label("Standardize").uncheck()
    page.locator("#exempt").get_by_label("g").check()
    page.get_by_text("Validation", exact=True).click()
    page.locator("[name=cv]").select_option("kfold")
    page.locator("[name=folds]").fill("4")
    page.get_by_role("button", name="Fit").click()

    spec = run_of(server, page)["spec"]
    assert (spec["sweep"], spec["cv"]["folds"]) == ({"degree": [1, 2, 3]}, 4)
    assert (
        spec["penalty"].items()
        >= {"lambda": [0, 1, 100], "standardize": False, "exempt": ["g"]}.items()
    )
    assert drawn_titles(page)[0] == "Cross-validation RMSE by degree and λ"
    click_chart(page, 0.75, 0.1)
    expect(page.locator("#candidate h2")).to_contain_text("degree = 3, λ = 100")
    drawn_titles(page)
    page.go_back()
    expect(formula).to_have_value("y ~ g*(poly(x, degree) + poly(z, degree))")


def test_pasted_cells_and_a_mistyped_formula(page, server):
    page.goto("/")
    page.get_by_label("Or paste cells").fill("year\theight\n1\t1\n2\t2.1\n3\t2.9\n4\t4.2")
    page.get_by_role("button", name="Use pasted table").click()
    page.locator("[name=formula]").fill("height ~ yaer")
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean year?")
    expect(page.locator("mark")).to_have_text("yaer")
    page.locator("[name=formula]").fill("height ~ year\nlog(height) ~ year")
    page.get_by_role("button", name="Fit").click()
    assert len(run_of(server, page)["candidates"]) == 2


def test_a_dropped_file_that_is_no_table(page):
    page.goto("/")
    transfer = page.evaluate_handle(
        "() => { const t = new DataTransfer(); t.items.add(new File([], 'a.csv')); return t; }"
    )
    page.dispatch_event("#dropzone", "drop", {"dataTransfer": transfer})
    expect(page.get_by_role("alert")).to_contain_text("empty")


def test_users_text_stays_text(page, server):
    name, level = "</script><img src=x id=planted>$$x$$", "<b id=planted>@y"
    columns = {name: list(DATA.x), "g": list(DATA.g.replace("a", level)), "y": list(DATA.y)}
    dataset = server.upload(columns, name=name)
    run = server.run(dataset, [f"y ~ g*`{name}`", "y ~ g"])
    for address in f"/datasets/{dataset['id']}", f"/runs/{run['id']}", f"/runs/{run['id']}?x=g":
        page.goto(address)
        drawn_titles(page)
        page.locator(".chart").first.hover()
        expect(page.locator("main")).to_contain_text(name)
        expect(page.locator("#planted")).to_have_count(0)


@pytest.mark.parametrize(
    ("formula", "spec"),
    [
        ("y ~ 1", {"cv": None, "test": None}),
        ("flat ~ x", {}),
        ("exact ~ poly(x, d)", {"sweep": {"d": [0, 1, 2]}}),
        ("y ~ id", {}),
        (["y ~ log(x - 5)", "y ~ day*h"], {}),
        (
            "y ~ poly(x, a) + poly(z, b)",
            {"sweep": {"a": [1, 2], "b": [2, 1, 2]}, "penalty": {"kind": "lasso"}},
        ),
        ("y ~ C(flat) + g", {"penalty": {"kind": "ridge", "lambda": [0, 5]}}),
    ],
)
def test_awkward_runs_still_draw(page, server, formula, spec):
    days = [f"2024-{1 + i // 28:02}-{1 + i % 28:02}" for i in range(len(DATA))]
    data = DATA.assign(flat=2, exact=3 * DATA.x, id=[f"r{i}" for i in DATA.index], day=days)
    run = server.run(server.upload(data.to_dict("list")), formula, **spec)
    for index in {0, len(run["candidates"]) - 1}:
        page.goto(f"/runs/{run['id']}?candidate={index}")
        assert drawn_titles(page)


def test_signing_in_leads_to_the_page_that_was_asked_for(page, tmp_path):
    with serve(tmp_path / "data", token="open sesame") as guarded:
        guarded.http.headers["Authorization"] = "Bearer open sesame"
        dataset = guarded.upload({"x": [1, 2, 3], "y": [2, 4, 7]}, name="Private")
        page.goto(f"{guarded.url}/datasets/{dataset['id']}")
        page.get_by_label("Token").fill("open sesame")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_have_text("Private")
        page.get_by_role("button", name="Fit").click()
        expect(page.locator(".equation")).to_contain_text("2.5*x")
        assert drawn_titles(page)
