// Redraws the part of the page in #view when its query changes.
// The server renders every state, so the address always opens what is on screen.
import { drawCharts } from "./charts.js";
import { announce, prepareLists, rememberFocus } from "./keyboard.js";

let latest = 0;

/** `news` is announced in place of the new view's summary. */
export async function changeView(changes, news) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) address.searchParams.set(name, value);
  address.hash = ""; // left by a skip link
  history.replaceState(null, "", address);
  const ticket = ++latest;
  document.getElementById("view").setAttribute("aria-busy", "true");
  const text = await fetch(address).then((response) => response.text(), () => "");
  if (ticket !== latest) return;
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("view");
  if (!fresh) return location.reload();

  const stale = document.getElementById("view");
  const restoreFocus = rememberFocus(stale);
  const scrolled = [...stale.querySelectorAll(".scroll[id]")].map((box) => [box.id, box.scrollTop]);
  stale.replaceWith(fresh);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  prepareLists();
  restoreFocus(fresh);
  announce(news ?? fresh.dataset.summary);
  await drawCharts();
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.view) changeView({ [target.dataset.view]: target.value });
});

document.addEventListener("click", (event) => {
  const link = event.target.closest?.("a[data-set]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  changeView(Object.fromEntries(new URLSearchParams(link.dataset.set)));
});
