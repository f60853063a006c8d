"""Every page suits a screen reader, a phone and a dark room."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser.charts import settle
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
        settle(page)
        faults += [
            (path, own["id"], own["nodes"][0]["html"][:120])
            for own in Axe().run(page).response["violations"]
            if own["impact"] in {"serious", "critical"}
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "too wide"))
    assert faults == []


@pytest.mark.parametrize("width", [1300, 375])
def test_a_long_name_is_not_broken_in_a_label(page, server, width):
    name = "concentration_of_zinc_per_litre"
    run = server.run(
        server.upload(mixed_table().rename(columns={"x": name}).to_dict("list")),
        f"y ~ g + z + {name}",
    )
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(f"/runs/{run['id']}?tab=use")
    count_lines = """(labels, word) => labels.map(({ firstChild: text }) => {
        const [range, start] = [new Range(), text.data.indexOf(word)];
        range.setStart(text, start);
        range.setEnd(text, start + word.length);
        return range.getClientRects().length;
    })"""
    assert page.locator(".fields label", has_text=name).evaluate_all(count_lines, name) == [1, 1]
