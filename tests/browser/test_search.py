from playwright.sync_api import expect

from tests.browser.charts import drawn_series


def test_one_button_finds_a_model_and_a_step_can_be_edited(page, mixed):
    page.goto(f"/datasets/{mixed['id']}")
    page.locator("[name=target]").select_option("y")
    page.get_by_role("button", name="Find a model").click()
    expect(page.locator("h1")).to_contain_text("on 24 test rows that the search never saw")
    expect(page.locator(".intro")).to_contain_text("optimistic")
    sentences = drawn_series(page, "Text")[0]["text"]
    assert sentences[0] == "The mean alone."
    assert any("separate slope in x for each g cut the error by" in own for own in sentences)

    page.locator("#candidate-1").click()
    expect(page.locator("#candidate-heading")).to_contain_text("The plain linear model")
    score = page.locator("#candidates tr.open td").last.inner_text()
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Rerun").click()
    expect(page.locator("h1")).to_contain_text(f"test {score}")
