"""What a keyboard needs beyond the journeys: short ways, a focus that stays, and charts to read."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.charts import drawn_series, drawn_titles


@pytest.fixture(scope="module")
def wide(server):
    rng = np.random.default_rng(0)
    return server.upload({f"x{j}": rng.normal(size=40).tolist() for j in range(60)})


def selected_text(box):
    return box.evaluate("(box) => box.value.slice(box.selectionStart, box.selectionEnd)")


def test_a_model_is_named_and_the_name_moved_and_deleted(page, keyboard, server, plant):
    questions, box = [], page.locator("#serve").get_by_label("Name")
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    for formula in "height ~ year", "height ~ log(year)":
        run = server.run(plant, formula)["id"]
        page.goto(f"/runs/{run}?tab=use")
        keyboard.type(box, "height")
        keyboard.button("Point the name here")
        expect(page.locator("#announcer")).to_have_text("height now points at this model.")
        expect(page.get_by_role("button", name="Point the name here")).to_be_focused()
        assert server.get("/api/models/height")["run"] == run
    assert questions == ["height is in use. Move its callers to this model?"]

    keyboard.button("Delete name")
    expect(page.locator("#announcer")).to_have_text("The name is deleted.")
    expect(box).to_be_focused()
    server.json("GET", "/api/models/height", 404)
    keyboard.link("Edit")
    keyboard.button("Delete run")
    expect(page).to_have_url(f"{server.url}/")
    server.json("GET", f"/api/runs/{run}", 404)


def test_a_busy_form_keeps_the_focus_and_is_sent_once(page, keyboard, server, plant):
    page.goto(f"/runs/{server.run(plant, 'height ~ year')['id']}?tab=use")
    held, button = [], page.get_by_role("button", name="Predict", exact=True)
    page.route("**/predict", lambda route: held.append(route))
    keyboard.press(button)
    expect(button).to_be_disabled()
    expect(button).to_be_focused()
    keyboard.keys("Enter")
    keyboard.type(page.locator("[data-input=year]"), "4\n")
    (request,) = held
    request.continue_()
    expect(button).to_be_enabled()


def test_many_columns_are_few_stops(page, keyboard, wide):
    uploads = []
    page.on("request", lambda request: request.method == "POST" and uploads.append(request.url))
    page.goto(f"/datasets/{wide['id']}?y=x59&x=x0")
    keyboard.tick(page.get_by_label("x30", exact=True))
    expect(page.locator("[name=formula]")).to_have_value(
        "x59 ~ poly(x0, degree) + poly(x30, degree)"
    )
    expect(page.locator("#arrows-hint")).to_be_visible()
    for name in "x40", "x3":  # down, and up again under the table's sticky header
        keyboard.reach(page.get_by_label(f"Type of {name}", exact=True))
    keyboard.reach(page.get_by_role("button", name="Delete dataset"))
    assert uploads == []  # passing over a type does not change it


def test_the_focus_outlives_each_redrawing(page, keyboard, server, mixed):
    solvers = [{"formula": "y ~ x + z", "solver": {"method": own}} for own in ("exact", "adam")]
    page.goto(f"/runs/{server.run(mixed, solvers, cv=None)['id']}?candidate=0")
    for control in "#solver-1", "#candidate-0", "#measure-sse", "#tab-check":
        keyboard.press(page.locator(control))
        keyboard.sees_focus()
        expect(page.locator(f"{control}[aria-current]")).to_be_focused()
    expect(page.locator("#announcer")).to_contain_text("Check: ")
    keyboard.reach(page.locator("#view-candidate"))
    keyboard.keys("ArrowDown")
    expect(page.locator("#view")).to_have_attribute("data-candidate", "1")
    expect(page.locator("#view-candidate")).to_be_focused()


def test_a_control_that_is_gone_hands_the_focus_on(page, keyboard, server, wide):
    run = server.run(wide, "x0 ~ .", penalty={"kind": "ridge", "lambda": [1]})
    page.goto(f"/runs/{run['id']}?tab=check")
    keyboard.link("Draw the learning curve")
    keyboard.sees_focus()
    expect(page.locator("#learning").get_by_role("link", name="CSV")).to_be_focused()


def test_arrows_read_a_heat_map_and_enter_opens_a_cell(page, keyboard, server, mixed):
    penalty = {"kind": "ridge", "lambda": [1, 100]}
    run = server.run(mixed, "y ~ poly(x, d)", sweep={"d": [1, 2]}, penalty=penalty)
    page.goto(f"/runs/{run['id']}?candidate=0")
    chart = page.locator(".chart").first
    keyboard.reach(chart)
    for key, degree in ("ArrowRight", 1), ("ArrowUp", 2):
        keyboard.keys(key)
        expect(chart.locator(".readout")).to_contain_text(f"λ = 100: y ~ poly(x, {degree})")
        keyboard.keys("Enter")
        expect(page.locator("#candidate-heading")).to_contain_text(f"d = {degree}, λ = 100")
        keyboard.sees_focus()
        expect(chart).to_be_focused()


def test_the_foot_of_the_sticky_card_comes_into_sight(page, keyboard, server, mixed):
    run = server.run(mixed, "y ~ poly(x, d)", sweep={"d": [1, 2, 3]}, penalty={"kind": "ridge"})
    page.set_viewport_size({"width": 1300, "height": 600})
    page.goto(f"/runs/{run['id']}")
    keyboard.reach(page.get_by_role("region", name="Candidates"))
    keyboard.link("Try it by hand, and see the loss surface")
    expect(page.locator("#hands-on")).to_be_focused()


def test_arrows_name_the_row_of_the_highest_residual(page, keyboard, server, mixed):
    page.goto(f"/runs/{server.run(mixed, 'y ~ g*x')['id']}?tab=check")
    position = drawn_titles(page).index("Residuals against fitted values")
    (points,), chart = drawn_series(page, "Scatter", position), page.locator(".chart").nth(position)
    keyboard.reach(chart)
    for i in np.argsort(points["y"])[:-3:-1]:
        keyboard.keys("ArrowDown")
        wanted = f"Row: {points['row'][i]:.0f} · Value: {points['y'][i]:.5g}"
        expect(chart.locator(".readout")).to_have_text(wanted)
    keyboard.keys("Tab")
    expect(page.locator("figure").nth(position + 1).get_by_role("button")).to_be_focused()


def test_the_reference_leads_from_a_route_to_its_shape(page, keyboard):
    page.goto("/docs")
    keyboard.press(page.get_by_label("Sections").get_by_role("link", name="Judging a model"))
    route = page.locator("details", has=page.locator("summary", has_text="/diagnostics"))
    keyboard.press(route.locator("summary"))
    keyboard.press(route.get_by_role("link", name="Diagnostics"))
    expect(page.locator("#Diagnostics")).to_be_focused()
    keyboard.sees_focus()


def test_the_builder_completes_names_and_marks_a_fault(page, keyboard, server):
    dataset = server.upload({name: [1, 2, 3, 5] for name in ("zinc dose", "zinc level", "x", "y")})
    page.goto(f"/datasets/{dataset['id']}")
    box = page.locator("[name=formula]")
    keyboard.type(box, "y ~ log(Zi")
    keyboard.keys("ArrowDown", "Tab")
    page.keyboard.type(") + 量 + x")
    expect(box).to_have_value("y ~ log(`zinc level`) + 量 + x")
    keyboard.keys("Tab", "Enter")
    expect(page.locator("#problem")).to_contain_text("no column 量")
    assert selected_text(box) == "量"
    expect(box).to_be_focused()
    for key in "Escape", "ArrowLeft":
        keyboard.type(box, "y ~ zi")
        keyboard.keys(key, "Tab")
        expect(page.get_by_role("button", name="Fit", exact=True)).to_be_focused()


def test_the_edit_tab_completes_names_and_marks_a_fault(page, keyboard, server):
    dataset = server.upload({"top speed": [1, 2, 3, 5], "y": [12345.67, 4, 6, 9]})
    page.goto(f"/datasets/{dataset['id']}")
    expect(page.get_by_role("region", name="First rows")).to_contain_text("12345.67")
    page.goto(f"/runs/{server.run(dataset, 'y ~ 1')['id']}")
    keyboard.link("Edit")
    box = page.locator("#rerun [name=formula]")
    keyboard.type(box, "y ~ absent + to")
    keyboard.keys("Tab")
    expect(box).to_have_value("y ~ absent + `top speed`")
    keyboard.button("Rerun")
    expect(page.locator("#rerun .problem")).to_be_visible()
    assert selected_text(box) == "absent"
