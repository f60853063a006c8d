// Keeps long lists to one stop of Tab, keeps the focus when a part is redrawn, and announces results.

const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex]";
const controlsIn = (part) => [...part.querySelectorAll(CONTROLS)].filter((own) => !own.disabled);

/** Has a screen reader say this. */
export function announce(text) {
  document.getElementById("announcer").replaceChildren(text);
}

const nameOf = (control) => `${control.tagName} ${control.id || control.ariaLabel || control.name || control.textContent}`;

/** Returns a function that puts the focus on the same control in the redrawn part, or on the one in its place. */
export function rememberFocus(stale) {
  const focused = document.activeElement;
  if (!stale.contains(focused)) return () => {};
  const [{ id }, name] = [focused.parentElement.closest("[id]"), nameOf(focused)];
  const place = controlsIn(document.getElementById(id)).indexOf(focused);
  return (fresh) => {
    const controls = controlsIn(document.getElementById(id) ?? fresh);
    const same = (focused.id && document.getElementById(focused.id)) || controls.find((own) => nameOf(own) === name);
    const heir = same ?? controls[place] ?? controls.at(-1);
    heir.focus({ preventScroll: true });
    if (heir.matches(":focus-visible")) heir.scrollIntoView({ block: "nearest" });
  };
}

// The children of a [data-arrows] list are its rows. Tab visits one row, and arrows choose which.

const rowsOf = (list) => [...new Set(controlsIn(list).map(rowAt))];
const rowAt = (control) => control.closest("[data-arrows] > *");

function leaveTabStop(list, current) {
  for (const control of list.querySelectorAll(`:is(${CONTROLS}):not([tabindex="-1"])`)) {
    if (!current.contains(control)) control.tabIndex = -1;
  }
  for (const control of current.querySelectorAll(CONTROLS)) control.tabIndex = 0;
}

/** Call this again when a list's rows have changed. */
export function prepareLists() {
  for (const list of document.querySelectorAll("[data-arrows]")) {
    const control = list.querySelector(":focus") ?? list.querySelector("[aria-current], input:checked:enabled") ?? controlsIn(list)[0];
    if (control) leaveTabStop(list, rowAt(control));
  }
}

document.addEventListener("focusin", ({ target, relatedTarget }) => {
  const row = rowAt(target);
  if (!row) return;
  leaveTabStop(row.parentElement, row);
  if (!row.parentElement.contains(relatedTarget)) target.setAttribute("aria-describedby", "arrows-hint");
});

document.addEventListener("keydown", (event) => {
  const { target, key, altKey, ctrlKey, metaKey } = event;
  const row = rowAt(target);
  if (!row || altKey || ctrlKey || metaKey) return;
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[key];
  if (!step) return;
  event.preventDefault(); // also keeps a closed select from changing on the way past it
  const rows = rowsOf(row.parentElement);
  const controls = controlsIn(rows[Math.min(Math.max(rows.indexOf(row) + step, 0), rows.length - 1)]);
  (controls.find((own) => own.tagName === target.tagName) ?? controls[0]).focus();
});

prepareLists();
