// Turns a plot, as app/web/charts/plot.py describes it, into BokehJS models.
// Backgrounds are clear, to suit light and dark pages.

const AXIS_STYLE = {
  axis_line_alpha: 0.5,
  major_tick_line_color: null,
  minor_tick_line_color: null,
  major_label_text_font: "system-ui",
  major_label_text_font_size: "12px",
  axis_label_text_font: "system-ui",
  axis_label_text_font_size: "13px",
  axis_label_text_font_style: "normal",
};

/** Or Bokeh would read `$$…$$` in a header as TeX. */
const plainText = (text) => new Bokeh.PlainText({ text });
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

export const withGaps = (values) => values.map((value) => value ?? NaN);

/** Plots of one shape differ only in what `fillFigure` sets. */
export function shapeOf({ x, y, layers, ...rest }) {
  const axes = [x, y].map((axis) => ({ ...axis, bounds: !axis.bounds }));
  const glyphs = layers.map((own) => ({ ...own, columns: Object.keys(own.columns), facts: Object.keys(own.facts) }));
  return JSON.stringify([rest, axes, glyphs]);
}

export function newFigure({ x, y, height, guide, layers, ink }) {
  const range = ({ bounds, padding }) => bounds ?? new Bokeh.DataRange1d({ range_padding: padding });
  const figure = Bokeh.Plotting.figure({
    height,
    sizing_mode: "stretch_width",
    min_border_left: 12,
    min_border_right: 16,
    tools: [],
    toolbar_location: null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    x_axis_type: x.scale,
    y_axis_type: y.scale,
    x_range: range(x),
    y_range: range(y),
  });
  dressAxis(figure.xaxes[0], figure.xgrids[0], x, ink);
  dressAxis(figure.yaxes[0], figure.ygrids[0], y, ink);
  for (const layer of layers) addLayer(figure, layer);
  if (guide !== null) figure.add_layout(new Bokeh.Slope({ gradient: guide, y_intercept: 0, line_color: ink, line_dash: "dashed" }));
  return figure;
}

export function fillFigure(figure, { x, y, layers }) {
  for (const [range, { bounds }] of [[figure.x_range, x], [figure.y_range, y]]) {
    if (bounds) range.setv({ start: bounds[0], end: bounds[1] });
  }
  figure.renderers.forEach(({ data_source: source }, i) => {
    source.data = mapValues({ ...layers[i].columns, ...layers[i].facts }, withGaps);
  });
}

function dressAxis(axis, grid, { label, scale, ticks, has_grid }, ink) {
  axis.setv({ axis_line_color: ink, major_label_text_color: ink, axis_label_text_color: ink });
  axis.setv({ ...AXIS_STYLE, visible: label !== null, axis_label: plainText(label ?? "") });
  if (grid.dimension === 0) axis.major_label_policy = new Bokeh.NoOverlap();
  if (scale === "linear") axis.formatter.setv({ power_limit_low: -6, power_limit_high: 9 });
  if (ticks) {
    axis.ticker = new Bokeh.FixedTicker({ ticks: ticks.map(([place]) => place) });
    axis.major_label_overrides = new Map(ticks.map(([place, text]) => [place, plainText(text)]));
  }
  grid.setv({ visible: has_grid, ticker: axis.ticker, grid_line_color: ink, grid_line_alpha: 0.16 });
}

function addLayer(figure, { glyph, columns, style, facts, tooltips, name }) {
  const attributes = { ...style, ...mapValues(columns, (_, field) => ({ field })), name };
  // `vspan` would take a lone argument for its `x`.
  const renderer = glyph === "vspan" ? figure.vspan(attributes.x, attributes) : figure[glyph](attributes);
  const renderers = [renderer];
  renderer.setv({ selection_glyph: null, nonselection_glyph: null, muted_glyph: null });
  if (!("hover_fill_alpha" in style)) renderer.hover_glyph = null;
  if (Object.keys(tooltips).length) {
    const point_policy = glyph === "quad" ? "follow_mouse" : "snap_to_data";
    const line_policy = glyph === "multi_line" ? "interp" : "nearest";
    figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips: Object.entries(tooltips), limit: 3, point_policy, line_policy }));
  }
  if (!facts.candidate) return;
  figure.add_tools(new Bokeh.TapTool({ renderers }));
  const source = renderer.data_source;
  source.selected.properties.indices.change.connect(() => {
    const detail = source.data.candidate[source.selected.indices[0]];
    if (detail === undefined) return;
    source.selected.clear(); // or a second click on it would change nothing
    document.dispatchEvent(new CustomEvent("candidate-clicked", { detail }));
  });
}

/** Each thing that has a tooltip: where it is in pixels, and the tooltip as one line. */
export function marksOf({ layers }, { x_scale, y_scale }) {
  const marks = layers.filter(({ tooltips }) => Object.keys(tooltips).length).flatMap(({ glyph, columns, style, facts, tooltips }) => {
    const data = { ...columns, ...facts };
    return Object.values(data)[0].map((_, i) => {
      const at = (name) => (data[name] ? data[name][i] : style[name]);
      // A point's own place, a rectangle's middle, or the start of a line.
      const place = (scale, point, line, ...sides) =>
        glyph === "quad" ? (scale.compute(at(sides[0])) + scale.compute(at(sides[1]))) / 2 : scale.compute(at(point) ?? at(line)?.[0] ?? NaN);
      const write = (_, name, format) => (typeof at(name) === "number" && !format ? +at(name).toPrecision(5) : at(name));
      const text = Object.entries(tooltips).map(([label, own]) => `${label}: ${own.replace(/@(\w+)(\{.*?\})?/g, write)}`).join(" · ");
      return { x: place(x_scale, "x", "xs", "left", "right"), y: place(y_scale, "y", "ys", "top", "bottom"), text, candidate: at("candidate") };
    });
  });
  return marks.filter(({ x, y }) => Number.isFinite(x + y));
}
