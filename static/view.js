// Redraws the part of the page in #view when its query changes.
// The server renders every state, so the address always opens what is on screen.
import { drawCharts } from "./charts.js";

let latest = 0;

export async function changeView(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) address.searchParams.set(name, value);
  history.replaceState(null, "", address);
  const ticket = ++latest;
  document.getElementById("view").setAttribute("aria-busy", "true");
  const text = await fetch(address).then((response) => response.text(), () => "");
  if (ticket !== latest) return;
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("view");
  if (!fresh) return location.reload();

  const stale = document.getElementById("view");
  const focused = document.activeElement.id;
  const scrolled = [...stale.querySelectorAll(".scroll[id]")].map((box) => [box.id, box.scrollTop]);
  stale.replaceWith(fresh);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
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
