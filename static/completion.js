// Completes column names in a formula box. Tab takes the first suggestion.
import { element } from "./api.js";

const MOST = 8;

/** The name being typed: after an open backtick, or else back to the last sign or space. */
function typed(box) {
  const before = box.value.slice(0, box.selectionStart);
  const isQuoted = before.split("`").length % 2 === 0;
  return isQuoted ? before.slice(before.lastIndexOf("`")) : /[^\s~+\-*/^:(),<>=!`"]*$/.exec(before)[0];
}

/** `terms` are the columns as a formula spells them. */
export function complete(box, terms) {
  const list = Object.assign(element("div", ""), { className: "chips suggestions" });
  list.setAttribute("aria-live", "polite");
  box.closest("label").after(list);

  function take(term) {
    box.setRangeText(term, box.selectionStart - typed(box).length, box.selectionStart, "end");
    list.replaceChildren();
    box.focus();
  }

  box.addEventListener("input", () => {
    const word = typed(box);
    const bare = (text) => text.replaceAll("`", "").toLowerCase();
    const found = bare(word) && !terms.includes(word) ? terms.filter((term) => bare(term).startsWith(bare(word))) : [];
    list.replaceChildren(
      ...found.slice(0, MOST).map((term) => Object.assign(element("button", term), { type: "button", onclick: () => take(term) })),
    );
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Escape") list.replaceChildren();
    if (event.key !== "Tab" || event.shiftKey || !list.firstChild) return;
    event.preventDefault();
    take(list.firstChild.textContent);
  });
}

/** A handler that selects the place in the box that a problem points at, and passes the problem on. */
export const markingIn = (box) => (problem) => {
  const { text, span } = problem;
  const line = span ? box.value.indexOf(text) : -1;
  if (line >= 0) {
    const units = (count) => line + [...text].slice(0, count).join("").length;
    box.focus();
    box.setSelectionRange(units(span[0]), units(span[1]));
  }
  throw problem;
};
