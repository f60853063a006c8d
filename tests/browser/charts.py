"""Read and click what Bokeh has drawn."""

from playwright.sync_api import expect


def settle(page):
    expect(page.locator("[aria-busy], .chart:not([data-drawn])")).to_have_count(0)


def drawn_titles(page):
    expect(page.locator(".chart").first).to_be_visible()
    settle(page)
    return page.locator("figure h3").all_inner_texts()


def drawn_series(page, glyph, chart=0):
    """The data of each glyph of one kind, as lists by field."""
    drawn_titles(page)
    script = """([glyph, chart]) => {
        const box = document.querySelectorAll(".chart")[chart];
        const view = [...Bokeh.index].find((view) => box.contains(view.el));
        return view.model.renderers.filter((r) => r.glyph.type === glyph).map((r) =>
            Object.fromEntries(r.data_source.columns().map((name) =>
                [name, Array.from(r.data_source.get_column(name))])));
    }"""
    return page.evaluate(script, [glyph, chart])


def click_chart(page, across, down=0.4, chart=0):
    drawn_titles(page)
    target = page.locator(".chart").nth(chart)
    box = target.bounding_box()
    target.click(position={"x": across * box["width"], "y": down * box["height"]})
