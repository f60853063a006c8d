"""Charts that outlive the view in which they were first drawn, and charts of awkward columns."""

import sys
from itertools import pairwise

from tests.browser.charts import click_chart, drawn_series, drawn_titles
from tests.fitting import mixed_table


def uploaded(server, data):
    return server.upload(data.to_csv(index=False).encode())


def test_a_lane_can_be_clicked_again_on_a_page_that_was_kept(page, server, mixed):
    first, second = (server.run(mixed, formula)["id"] for formula in ("y ~ x", "y ~ z"))
    page.goto(f"/compare?run={first}&run={second}")
    # Staying leaves the page as Back does, when the browser has kept it.
    page.evaluate("""() => {
        window.opened = [];
        document.querySelector("tbody").addEventListener("click", (event) => {
            event.preventDefault();
            opened.push(event.target.pathname);
        });
    }""")
    for _ in range(2):
        click_chart(page, 0.5, 0.55)
        page.wait_for_timeout(500)  # or the two make a double click
    assert page.evaluate("opened") == [f"/runs/{second}"] * 2


def test_a_reused_chart_is_painted_before_it_counts_as_drawn(page, server, mixed):
    run = server.run(mixed, ["y ~ x", "y ~ poly(x, 5)"])
    page.goto(f"/runs/{run['id']}?tab=check&candidate=0")
    drawn_titles(page)
    ranges = """() => [...document.querySelectorAll(".chart")].map((box) => {
        const { x_range, y_range } = [...Bokeh.index].find((view) => box.contains(view.el)).model;
        return [x_range.start, x_range.end, y_range.start, y_range.end];
    })"""
    switch = "(await import('/static/view.js')).changeView({ candidate: 1 })"
    switched = page.evaluate(f"""async () => {{
        const frame = requestAnimationFrame;  // as on a busy machine
        window.requestAnimationFrame = (paint) => setTimeout(() => frame(paint), 200);
        await {switch};
        return ({ranges})();
    }}""")
    page.reload()
    drawn_titles(page)
    assert switched == page.evaluate(ranges)


def test_charts_that_leave_the_page_leave_nothing_behind(page, server, mixed):
    page.goto(f"/runs/{server.run(mixed, 'y ~ x')['id']}")
    drawn_titles(page)
    count = "[Bokeh.documents.length, [...Bokeh.index].length]"
    before = page.evaluate(count)
    for tab in "check", "result":
        page.locator(f"#tab-{tab}").click()
        drawn_titles(page)
    assert page.evaluate(count) == before


def test_a_column_that_holds_the_lowest_float_still_draws(page, server):
    data = mixed_table()[["x", "y"]].copy()
    data.loc[3, "y"] = -sys.float_info.max  # what mapping programs write for no data
    page.goto(f"/datasets/{uploaded(server, data)['id']}")
    assert len(drawn_series(page, "Scatter")[0]["y"]) == len(data)


def painted_labels(page):
    """Each text on the first chart, with its left and right edges."""
    drawn_titles(page)
    return page.evaluate("""() => {
        const labels = [], { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            labels.push([text, x, x + this.measureText(text).width]);
            fillText.call(this, text, x, y);
        };
        const box = document.querySelector(".chart");
        [...Bokeh.index].find((view) => box.contains(view.el)).export("png");
        return labels;
    }""")


def test_the_labels_of_many_levels_do_not_run_together(page, server):
    data = mixed_table().assign(shop=lambda own: [f"corner shop {i % 40}" for i in own.index])
    page.goto(f"/datasets/{uploaded(server, data)['id']}?x=shop&y=y")
    spans = [edges for text, *edges in painted_labels(page) if text.startswith("corner")]
    assert len(spans) > 2
    assert all(left[1] < right[0] for left, right in pairwise(spans))


def test_labels_that_have_room_are_all_kept(page, server, mixed):
    penalty = {"kind": "ridge", "lambda": [0, 0.01, 1000]}
    page.goto(f"/runs/{server.run(mixed, 'y ~ x', penalty=penalty)['id']}")
    assert {"0", "0.01", "1000"} <= {text for text, *_ in painted_labels(page)}
