// Draws the charts in #view, and redraws that part of the page when its query changes.
// The server renders every state, so the address always opens what is on screen.

let drawn = [];
let latest = 0;

function openClickedCandidate(view) {
  for (const model of view.model.document.all_models) {
    if (model.type !== "ColumnDataSource" || !model.get_column("candidate")) continue;
    model.selected.properties.indices.change.connect(() => {
      const [clicked] = model.selected.indices;
      if (clicked !== undefined) changeView({ candidate: model.get_column("candidate")[clicked] });
    });
  }
}

export async function drawCharts() {
  const charts = [...document.querySelectorAll("#view .chart")].map(async (box) => {
    const views = await Bokeh.embed.embed_item(JSON.parse(box.firstElementChild.text), box);
    const [view] = views.roots;
    drawn.push(view);
    openClickedCandidate(view);
    await view.ready;
    box.dataset.drawn = "";
  });
  await Promise.all(charts);
  document.dispatchEvent(new Event("charts-drawn"));
}

function discardCharts() {
  for (const view of drawn.splice(0)) {
    const { document: owner } = view.model;
    Bokeh.documents.splice(Bokeh.documents.indexOf(owner), 1);
    owner.clear();
  }
}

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
  discardCharts();
  stale.replaceWith(fresh);
  for (const [id, top] of scrolled) document.getElementById(id).scrollTop = top;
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

Bokeh.set_log_level("warn");
