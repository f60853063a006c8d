// Completes column names in a formula box. Up and Down mark a suggestion, and Tab takes it.
import { element } from "./api.js";
import { announce } from "./keyboard.js";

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

  const marked = () => list.querySelector("[aria-current]");

  function mark(button) {
    marked()?.removeAttribute("aria-current");
    button?.setAttribute("aria-current", "true");
  }

  box.addEventListener("input", () => {
    const word = typed(box);
    const bare = (text) => text.replaceAll("`", "").toLowerCase();
    const found = bare(word) && !terms.includes(word) ? terms.filter((term) => bare(term).startsWith(bare(word))) : [];
    const offer = (term) => Object.assign(element("button", term), { type: "button", tabIndex: -1, onclick: () => take(term) });
    list.replaceChildren(...found.slice(0, MOST).map(offer));
    mark(list.firstChild);
  });
  box.addEventListener("keydown", (event) => {
    // Once the caret moves, the suggestions are for another word.
    if (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) list.replaceChildren();
    if (!marked() || event.shiftKey || !["Tab", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Tab") return take(marked().textContent);
    mark(event.key === "ArrowDown" ? (marked().nextSibling ?? list.firstChild) : (marked().previousSibling ?? list.lastChild));
    announce(marked().textContent);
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
