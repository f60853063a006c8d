// Draws the charts in #view, and saves them as images.
import { fillFigure, newFigure, shapeOf } from "./plot.js";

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
  const view = await drawn.find(({ holder }) => chart.contains(holder)).shown;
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
