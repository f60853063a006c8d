// Draws the charts in #view, reads them out by keyboard, and saves them as images.
import { fillFigure, marksOf, newFigure, shapeOf } from "./plot.js";

let drawn = [];

/** A chart of the same shape as one that has left the page takes that one over, which is quicker. */
export async function drawCharts() {
  const spare = drawn;
  drawn = [...document.querySelectorAll("#view .chart")].map((box) => {
    const plot = JSON.parse(box.firstElementChild.text);
    const shape = shapeOf(plot);
    const at = spare.findIndex((own) => own.shape === shape);
    const chart = at < 0 ? { shape, figure: newFigure(plot), holder: document.createElement("div") } : spare.splice(at, 1)[0];
    box.append(chart.holder);
    fillFigure(chart.figure, plot);
    chart.shown ??= Bokeh.Plotting.show(chart.figure, chart.holder);
    return chart;
  });
  spare.forEach(discard);
  const painted = drawn.map(async ({ shown, holder }) => {
    const box = holder.parentElement;
    const view = await shown;
    view.canvas_view.events_el.removeAttribute("tabindex"); // a stop of Bokeh's own, with no ring and no keys
    // Taking in new data ends by adding another wait, for the paint.
    for (let awaited; awaited !== view.ready; ) await (awaited = view.ready);
    box.dataset.drawn = "";
  });
  await Promise.all(painted);
  document.dispatchEvent(new Event("charts-drawn"));
}

async function discard({ figure, shown }) {
  await shown;
  const { document: owner } = figure;
  Bokeh.documents.splice(Bokeh.documents.indexOf(owner), 1);
  owner.clear();
  owner.views_manager.clear(); // the document has a view of its own, for notifications
}

/** Gives new columns to every layer of this name. */
export function changeLayers(name, columns) {
  for (const { name: own, data_source: source } of drawn.flatMap(({ figure }) => figure.renderers)) {
    if (own === name) source.data = { ...source.data, ...columns(source.data) };
  }
}

const ARROWS = { ArrowLeft: ["x", "y", -1], ArrowRight: ["x", "y", 1], ArrowUp: ["y", "x", -1], ArrowDown: ["y", "x", 1] };
const chartIn = (box) => drawn.find(({ holder }) => box.contains(holder));

/** The next mark that way; from none, the farthest mark on the other side. */
function neighbour(marks, from, [along, across, step]) {
  // In a heat map, keep to the row or the column.
  const inLine = marks.filter((own) => from?.candidate !== undefined && own[across] === from[across]);
  const order = (inLine.length > 1 ? inLine : marks).toSorted((a, b) => step * (a[along] - b[along]));
  return order[order.indexOf(from) + 1] ?? from;
}

document.addEventListener("focusin", ({ target: box }) => {
  if (!box.matches(".chart:focus-visible")) return;
  const opens = JSON.parse(box.firstElementChild.text).layers.some(({ facts }) => facts.candidate);
  box.querySelector(".readout").textContent = `Arrow keys read the chart${opens ? ", and Enter opens a candidate" : ""}.`;
  box.querySelector(".cursor").hidden = true;
});

document.addEventListener("keydown", async (event) => {
  const { target: box, key, altKey, ctrlKey, metaKey } = event;
  if (!box.matches(".chart") || altKey || ctrlKey || metaKey || !(key in ARROWS || key === "Enter")) return;
  event.preventDefault();
  const [chart, cursor] = [chartIn(box), box.querySelector(".cursor")];
  if (!chart) return;
  const marks = marksOf(JSON.parse(box.firstElementChild.text), (await chart.shown).frame);
  const open = +box.closest("#view").dataset.candidate;
  const from = cursor.hidden ? marks.find((own) => own.candidate === open) : marks[cursor.dataset.mark];
  if (key === "Enter") {
    if (from?.candidate !== undefined) document.dispatchEvent(new CustomEvent("candidate-clicked", { detail: from.candidate }));
    return;
  }
  const mark = neighbour(marks, from, ARROWS[key]);
  if (!mark) return;
  Object.assign(cursor.style, { left: `${mark.x}px`, top: `${mark.y}px` });
  cursor.dataset.mark = marks.indexOf(mark);
  cursor.hidden = false;
  box.querySelector(".readout").textContent = mark.text;
  box.scrollIntoView({ block: "nearest" });
});

/** The title and the legend are HTML, so they are drawn onto the picture where they stand. */
async function pictureOf(figure) {
  const [margin, scale] = [16, devicePixelRatio];
  const frame = figure.getBoundingClientRect();
  const chart = figure.querySelector(".chart");
  const place = (part) => {
    const { left, top, width, height } = part.getBoundingClientRect();
    return [left - frame.left + margin, top - frame.top + margin, width, height];
  };
  const [, top, , height] = place(chart);
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [scale * (frame.width + 2 * margin), scale * (top + height + margin)];
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(figure.closest(".card")).backgroundColor;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(scale, scale);
  const view = await chartIn(chart).shown;
  pen.drawImage(view.export("png").canvas, ...place(chart));
  for (const part of figure.querySelectorAll("h3, .legend li")) {
    const { color, fontWeight, fontSize, fontFamily } = getComputedStyle(part);
    const [x, y, , tall] = place(part);
    const key = part.querySelector(".key");
    Object.assign(pen, { font: `${fontWeight} ${fontSize} ${fontFamily}`, fillStyle: color, textBaseline: "middle" });
    pen.fillText(part.textContent, x + (key ? key.offsetWidth + 6 : 0), y + tall / 2);
    if (!key) continue;
    Object.assign(pen, { fillStyle: key.style.color, strokeStyle: key.style.color, globalAlpha: getComputedStyle(key).opacity });
    const [left, up, wide, high] = place(key);
    pen.beginPath();
    if (key.matches(".diamond, .hollow")) {
      for (const [i, j] of [[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5], [0.5, 0]]) pen.lineTo(left + i * wide, up + j * high);
    } else pen.roundRect(left, up, wide, high, key.matches(".circle") ? wide : 0);
    if (key.matches(".hollow")) pen.stroke();
    else pen.fill();
    pen.globalAlpha = 1;
  }
  return canvas;
}

export function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-save-image]")) return;
  const figure = target.closest("figure");
  const picture = await pictureOf(figure);
  picture.toBlob((blob) => save(blob, `${figure.querySelector("h3").textContent}.png`));
});

Bokeh.set_log_level("warn");
