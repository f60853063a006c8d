from playwright.sync_api import expect

FILE = b"Lab book\n\nday,code,y\n01/02/2024,007,1\n03/04/2024,012,-9\n05/06/2024,007,4\n"


def test_a_question_is_answered_and_decisions_changed_with_one_upload(page, user):
    from_kept_file = []
    page.on("request", lambda r: r.method == "POST" and from_kept_file.append("source=" in r.url))
    page.goto("/")
    user.upload(page.locator("#file"), "lab.csv", FILE)
    expect(page.locator(".choices button").first).to_be_focused()
    user.press(page.get_by_role("button", name="Day first: 2024-02-01"))
    first_row = (
        page.get_by_role("region", name="First rows").locator("tbody tr").first.locator("td")
    )
    expect(first_row).to_have_text(["2024-02-01", "007", "1"])
    expect(page.locator("#receipt")).to_contain_text("Skipped line 1 above the data")

    page.wait_for_load_state()
    user.press(page.get_by_role("button", name="Read as numbers"))
    expect(first_row).to_have_text(["2024-02-01", "7", "1"])
    page.wait_for_load_state()
    user.choose(page.get_by_label("Type of code"), "category")
    expect(first_row).to_have_text(["2024-02-01", "007", "1"])

    user.unfold("Read the file another way")
    user.choose(page.get_by_label("Date order"), "Month first")
    user.type(page.get_by_label("Missing markers"), "1; -9")
    user.button("Read again as a new dataset")
    expect(first_row).to_have_text(["2024-01-02", "007", "–"])
    expect(page.locator("h1")).to_have_text("lab.csv")
    assert from_kept_file == [False] + [True] * 4
