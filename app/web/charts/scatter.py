"""Points, and a model's curves over them."""

from functools import partial

import numpy as np

from app.core.arrays import Floats
from app.errors import listing
from app.services.plots import Scatter
from app.web.charts.axes import ColumnAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.theme import INK, LEVEL_COLOURS, PART_COLOURS, shorten

RESIDUAL_COLOUR = "#e7298a"
FARTHEST = 1e300  # leaves room for margins, which would otherwise overflow
ROW_TOOLTIPS = {"Row": "@row{0,0}", "Value": "@y"}


def scatter_chart(scatter: Scatter, title: str) -> Chart:
    across = ColumnAxis(scatter.x_name, scatter.x_type, scatter.x_levels, scatter.dilutions)
    plot = Plot(across.axis(), Axis(scatter.y_name, bounds=_y_range(scatter)))
    x = across.spread(scatter.x)
    palette = dict(zip(scatter.legend, LEVEL_COLOURS, strict=False)) if scatter.colour_name else {}
    _add_points(plot, scatter, x, palette)
    # A chart with residuals is live: the page finds its layers by name, and changes them.
    if count := len(scatter.fitted):
        plot.add(
            "segment",
            name="residuals",
            x0=x[:count],
            x1=x[:count],
            y0=scatter.y[:count],
            y1=scatter.fitted,
            color=RESIDUAL_COLOUR,
            line_width=1.5,
        )
    for number, curve in enumerate(scatter.curves):
        name, colour = f"curve-{number}" if count else None, palette.get(curve.colour, INK)
        add = partial(plot.add, name=name, x=across.place(curve.x), y=curve.y, color=colour)
        if len(curve.x) < 20 or scatter.x_levels:
            add("scatter", marker="dash", size=min(34, 400 / len(curve.x) + 4), line_width=3)
        else:
            add("line", line_width=2.5)

    legend = [Key(shorten(level, 30), colour, "line") for level, colour in palette.items()]
    if palette and not set(scatter.colours) <= palette.keys():
        legend.append(Key("Other", INK, "line"))
    if count:
        legend.append(Key("Residuals", RESIDUAL_COLOUR, "line"))
    if any(scatter.is_test):
        legend.append(Key("Train", INK if palette else PART_COLOURS["train"], "circle"))
        legend.append(Key("Test", INK if palette else PART_COLOURS["test"], "hollow"))
    return Chart(title, plot, legend, _caption(scatter))


def _add_points(plot: Plot, scatter: Scatter, x: Floats, palette: dict[str, str]) -> None:
    crowded, is_test = len(x) > 400, np.array(scatter.is_test, dtype=bool)
    colours = np.array([palette.get(level, INK) for level in scatter.colours], dtype=object)
    labels = np.array(scatter.colours, dtype=object)
    for part, rows in ("train", ~is_test), ("test", is_test):
        plot.add(
            "scatter",
            x=x[rows],
            y=scatter.y[rows],
            facts={"row": scatter.rows[rows]} | ({"level": labels[rows]} if palette else {}),
            tooltips=ROW_TOOLTIPS | ({"Level": "@level"} if palette else {}),
            marker="diamond" if part == "test" else "circle",
            size=(4 if crowded else 8) * (1.5 if part == "test" else 1),
            color=colours[rows] if palette else PART_COLOURS[part],
            fill_alpha=0.1 if part == "test" else 0.3 if crowded else 0.75,
            line_alpha=0 if part == "train" else 0.5 if crowded else 1,
            line_width=1 if crowded else 1.6,
        )


def _y_range(scatter: Scatter) -> tuple[float, float]:
    """The points, and the curves as far as they stay near them: a wild fit runs off the chart."""
    points = scatter.y[np.isfinite(scatter.y)].clip(-FARTHEST, FARTHEST)
    low, high = (float(points.min()), float(points.max())) if len(points) else (0.0, 1.0)
    span = high - low or abs(high) or 1.0
    drawn = np.concatenate([[low, high], *(curve.y for curve in scatter.curves)])
    drawn = drawn[np.isfinite(drawn)].clip(low - span / 3, high + span / 3)
    margin = span / (3 if len(scatter.fitted) else 20)  # a live curve needs room to move
    return float(drawn.min() - margin), float(drawn.max() + margin)


def _caption(scatter: Scatter) -> str:
    sentences = [] if len(scatter.x) else ["No row that was looked at has both values."]
    if scatter.colour_name and scatter.curves:
        sentences.append(f"Colours show `{scatter.colour_name}`.")
    if len(scatter.x) < scatter.n_rows:
        sentences.append(f"Showing {len(scatter.x):,} of {scatter.n_rows:,} rows.")
    if scatter.held_constant:
        sentences.append(f"Curves hold {listing(scatter.held_constant, 5)} at typical values.")
    return " ".join(sentences)
