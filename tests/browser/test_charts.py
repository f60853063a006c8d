"""Charts that outlive the view in which they were first drawn, and charts of awkward columns."""

from tests.browser.charts import click_chart
from tests.fitting import mixed_table

DATA = mixed_table()


def uploaded(server, data=DATA):
    return server.upload(data.to_csv(index=False).encode())


def test_a_lane_can_be_clicked_again_on_a_page_that_was_kept(page, server):
    dataset = uploaded(server)
    first, second = (server.run(dataset, formula)["id"] for formula in ("y ~ x", "y ~ z"))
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
