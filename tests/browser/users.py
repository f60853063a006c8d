"""Two ways to work a page, so that a journey is written once. Targets are Playwright locators."""

from playwright.sync_api import expect

from tests.browser.charts import settle

MOST_TABS = 25  # from one step of a journey to the next

NEXT_KEY = """(target) => {
    const focused = document.activeElement;
    if (target === focused) return null;
    if (focused.matches(".skip") && document.querySelector(focused.hash).contains(target)) {
        return "Enter";
    }
    const isAhead = focused.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING;
    const row = (control) => control.closest("[data-arrows] > *");
    const byArrows = target.type === "radio"
        ? focused.name === target.name
        : row(target) && row(target) !== row(focused)
            && row(target).parentElement.contains(focused) && row(focused);
    if (byArrows) return isAhead ? "ArrowDown" : "ArrowUp";
    return isAhead ? "Tab" : "Shift+Tab";
}"""

FOCUS_FAULT = """() => {
    const focused = document.activeElement;
    if (focused === document.body) return "the focus is lost";
    if (focused.matches("main")) return null;
    const shown = focused.matches(".unseen") ? focused.closest("label") : focused;
    const name = shown.outerHTML.slice(0, 120);
    if (getComputedStyle(shown).outlineStyle === "none") return `no ring on ${name}`;
    const isOnTop = ({ left, right, top, bottom }) => shown.contains(document.elementFromPoint(
        (left + Math.min(right, innerWidth)) / 2,
        (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2));
    return [...shown.getClientRects()].some(isOnTop) ? null : `out of sight: ${name}`;
}"""


class User:
    def __init__(self, page):
        self.page = page

    def link(self, name):
        self.press(self.page.get_by_role("link", name=name, exact=True))

    def button(self, name):
        self.press(self.page.get_by_role("button", name=name, exact=True))

    def unfold(self, summary):
        self.press(self.page.locator("summary", has_text=summary))

    def upload(self, target, name, content):
        with self.page.expect_file_chooser() as chooser:
            self.open_chooser(target)
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        chooser.value.set_files(file)


class Pointer(User):
    def press(self, target):
        target.click()

    def tick(self, target):
        target.check()

    def type(self, target, text):
        target.fill(text)

    def choose(self, target, label):
        target.select_option(label=label)

    def open_chooser(self, target):
        target.locator("..").click()


class Keyboard(User):
    """Presses keys and nothing else. At each stop, the focus must be plain to see."""

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def sees_focus(self):
        settle(self.page)
        assert self.page.evaluate(FOCUS_FAULT) is None

    def reach(self, target):
        expect(target).to_be_enabled()
        self.page.wait_for_load_state()
        settle(self.page)
        keys, element = [], target.element_handle()
        while key := element.evaluate(NEXT_KEY):
            keys.append(key)
            assert sum("Tab" in own for own in keys) <= MOST_TABS, f"too far: {target}"
            assert len(keys) < 200, f"out of reach: {target}"
            self.keys(key)
            assert self.page.evaluate(FOCUS_FAULT) is None

    def press(self, target):
        self.reach(target)
        self.keys("Enter")

    def tick(self, target):
        self.reach(target)
        self.keys("Space")

    open_chooser = tick

    def type(self, target, text):
        self.reach(target)
        self.keys(*["Delete", "Backspace"] * len(target.input_value()))
        # A tab can only be pasted, since its key leaves the box.
        (self.page.keyboard.insert_text if "\t" in text else self.page.keyboard.type)(text)

    def choose(self, target, label):
        self.reach(target)
        labels = [text.strip() for text in target.locator("option").all_text_contents()]
        steps = labels.index(label) - target.evaluate("(select) => select.selectedIndex")
        self.keys("Space", *["ArrowDown" if steps > 0 else "ArrowUp"] * abs(steps), "Enter")
