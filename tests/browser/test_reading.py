from playwright.sync_api import expect

FILE = b"Lab book\n\nday,code,y\n01/02/2024,007,1\n03/04/2024,012,-9\n05/06/2024,007,4\n"


def test_a_question_is_answered_and_decisions_changed_with_one_upload(page):
    from_kept_file = []
    page.on("request", lambda r: r.method == "POST" and from_kept_file.append("source=" in r.url))
    page.goto("/")
    page.locator("#file").set_input_files(
        {"name": "lab.csv", "mimeType": "text/csv", "buffer": FILE}
    )
    page.get_by_role("button", name="Day first: 2024-02-01").click()
    first_row = (
        page.get_by_role("region", name="First rows").locator("tbody tr").first.locator("td")
    )
    expect(first_row).to_have_text(["2024-02-01", "007", "1"])
    expect(page.locator("#receipt")).to_contain_text("Skipped line 1 above the data")

    page.wait_for_load_state()
    page.get_by_role("button", name="Read as numbers").click()
    expect(first_row).to_have_text(["2024-02-01", "7", "1"])
    page.wait_for_load_state()
    page.get_by_label("Type of code").select_option("category")
    expect(first_row).to_have_text(["2024-02-01", "007", "1"])

    page.get_by_text("Read the file another way").click()
    page.get_by_label("Date order").select_option("mdy")
    page.get_by_label("Missing markers").fill("1; -9")
    page.get_by_role("button", name="Read again").click()
    expect(first_row).to_have_text(["2024-01-02", "007", "–"])
    expect(page.locator("h1")).to_have_text("lab.csv")
    assert from_kept_file == [False] + [True] * 4
