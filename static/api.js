// Calls to the JSON API, and the display of what goes wrong.
import { announce } from "./keyboard.js";

/** Where a path of the server lies for this browser: a proxy may serve it under a prefix. */
export const rooted = (path) => new URL(`..${path}`, import.meta.url).href;

/** Resolves to the response, or throws the problem document. */
export async function reach(address, options = {}) {
  let response;
  try {
    response = await fetch(rooted(address), options);
  } catch {
    throw { detail: "The server cannot be reached. Is it still running?" };
  }
  if (!response.ok) throw await response.json().catch(() => ({ detail: response.statusText }));
  return response;
}

/** As `reach`, and resolves to the answer's JSON. */
export const call = async (address, options) => (await reach(address, options)).json();

export async function startRun(spec) {
  const run = await call("/api/runs?wait=1", { method: "POST", body: JSON.stringify(spec) });
  location.assign(rooted(`/runs/${run.id}`));
}

export function usesName(formula, name) {
  return formula.replace(/`[^`]*`|"[^"]*"/g, " ").split(/[\s~+\-*/^:(),<>=]+/).includes(name);
}

export function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** An element with a message, its parts between backticks shown as code. */
export function withCode(tag, message) {
  const parts = message.split(/`` (.+?) ``|`([^`]+)`/);
  const made = document.createElement(tag);
  made.append(...parts.map((part, i) => (part && i % 3 ? element("code", part) : (part ?? ""))));
  return made;
}

/** Does the work of a form or another part of the page, and shows any problem inside that part. */
export async function attempt(part, work) {
  const [box, buttons] = [part.querySelector(":scope > .problem"), part.querySelectorAll("button:enabled")];
  box.hidden = true;
  for (const button of buttons) button.ariaDisabled = "true"; // `disabled` would drop the focus
  try {
    await work(part);
  } catch (problem) {
    showProblem(box, problem);
  }
  for (const button of buttons) button.ariaDisabled = null;
}

// Enter in a field clicks its form's button, so this stops that too.
document.addEventListener("click", (event) => {
  if (!event.target.closest?.("[aria-disabled]")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

/** The form need not be on the page yet. */
export function onSubmit(id, work) {
  document.addEventListener("submit", (event) => {
    if (event.target.getAttribute("id") !== id) return;
    event.preventDefault();
    attempt(event.target, work);
  });
}

/** Shows a problem's detail and, if it points into a formula, that place. */
export function showProblem(box, problem) {
  box.replaceChildren(...withCode("div", String(problem.detail ?? problem)).childNodes);
  if (problem.span) {
    const letters = [...problem.text]; // the server counts characters, not UTF-16 units
    const piece = (from, to) => letters.slice(from, to).join("");
    const [start, end] = problem.span;
    const place = element("pre", piece(Math.max(start - 60, 0), start));
    place.append(element("mark", piece(start, end) || " "), piece(end, end + 60));
    box.append(place);
  }
  box.hidden = false;
}

document.addEventListener("click", async ({ target }) => {
  const { delete: address, question, then } = target.dataset ?? {};
  if (!address || !confirm(question)) return;
  try {
    await reach(address, { method: "DELETE" });
    if (then) location.assign(rooted(then));
    else document.dispatchEvent(new Event("part-deleted"));
  } catch (problem) {
    alert(problem.detail);
  }
});

document.addEventListener("click", async ({ target }) => {
  const { refit, copy } = target.dataset ?? {};
  if (refit) attempt(target.parentElement, () => startRun(JSON.parse(refit)));
  if (!copy) return;
  // The newer clipboard API is withheld from pages served over plain HTTP.
  getSelection().selectAllChildren(document.getElementById(copy));
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  announce(target.textContent);
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
