// Draws the charts in #view, and saves them as images. A report holds this file, so it imports none.

const drawn = new Map();

function announceClicks(view) {
  for (const model of view.model.document.all_models) {
    if (model.type !== "ColumnDataSource" || !model.get_column("candidate")) continue;
    model.selected.properties.indices.change.connect(() => {
      const [clicked] = model.selected.indices;
      const detail = model.get_column("candidate")[clicked];
      if (clicked !== undefined) document.dispatchEvent(new CustomEvent("candidate-clicked", { detail }));
    });
  }
}

export async function drawCharts() {
  const charts = [...document.querySelectorAll("#view .chart")].map(async (box) => {
    const views = await Bokeh.embed.embed_item(JSON.parse(box.firstElementChild.text), box);
    const [view] = views.roots;
    drawn.set(box, view);
    announceClicks(view);
    await view.ready;
    box.dataset.drawn = "";
  });
  await Promise.all(charts);
  document.dispatchEvent(new Event("charts-drawn"));
}

export function discardCharts() {
  for (const view of drawn.values()) {
    const { document: owner } = view.model;
    Bokeh.documents.splice(Bokeh.documents.indexOf(owner), 1);
    owner.clear();
  }
  drawn.clear();
}

/** The title and the legend are HTML, so they are drawn onto the picture where they stand. */
function pictureOf(figure) {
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
  pen.drawImage(drawn.get(chart).export("png").canvas, ...place(chart));
  for (const part of figure.querySelectorAll("h3, .legend li")) {
    const { color, fontWeight, fontSize, fontFamily } = getComputedStyle(part);
    const [x, y, , tall] = place(part);
    const key = part.querySelector(".key");
    Object.assign(pen, { font: `${fontWeight} ${fontSize} ${fontFamily}`, fillStyle: color, textBaseline: "middle" });
    pen.fillText(part.textContent, x + (key ? key.offsetWidth + 6 : 0), y + tall / 2);
    if (!key) continue;
    Object.assign(pen, { fillStyle: key.style.color, globalAlpha: getComputedStyle(key).opacity });
    pen.fillRect(...place(key));
    pen.globalAlpha = 1;
  }
  return canvas;
}

export function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-save-image]")) return;
  const figure = target.closest("figure");
  pictureOf(figure).toBlob((blob) => save(blob, `${figure.querySelector("h3").textContent}.png`));
});

Bokeh.set_log_level("warn");
