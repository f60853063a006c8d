"""Points, and a model's curves over them."""

import math
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool

from app.core.arrays import Floats
from app.errors import listing
from app.services.plots import Scatter
from app.web.charts import theme
from app.web.charts.theme import INK, LEVEL_COLOURS, PART_COLOURS, Chart, Key

MILLISECONDS_A_DAY = 86_400_000
RESIDUAL_COLOUR = "#e7298a"


def scatter_chart(scatter: Scatter, title: str) -> Chart:
    is_date = scatter.x_type == "date"
    plot = theme.new_plot(
        scatter.x_name,
        scatter.y_name,
        x_axis_type="datetime" if is_date else "linear",
        y_range=_y_range(scatter),
    )
    x = scatter.x * (MILLISECONDS_A_DAY if is_date else 1)
    if scatter.x_levels:
        label_levels(plot, scatter.x_levels)
        x = x + np.random.default_rng(0).uniform(-0.18, 0.18, len(x))
    levels = scatter.legend
    palette = dict(zip(levels, LEVEL_COLOURS, strict=False)) if scatter.colour_name else {}
    _add_points(plot, scatter, x, palette)
    # A chart with residuals is live: the page finds its sources by name, and changes them.
    if count := len(scatter.fitted):
        ends = {"x": x[:count], "y": scatter.y[:count], "fitted": _drawable(scatter.fitted)}
        source = ColumnDataSource(ends, name="residuals")
        plot.segment("x", "y", "x", "fitted", source=source, color=RESIDUAL_COLOUR, line_width=1.5)
    for number, curve in enumerate(scatter.curves):
        colour = palette.get(curve.colour, INK)
        along = curve.x * (MILLISECONDS_A_DAY if is_date else 1)
        source = ColumnDataSource(
            {"x": along, "y": _drawable(curve.y)}, name=f"curve-{number}" if count else None
        )
        if len(along) < 20:
            plot.scatter(
                "x", "y", source=source, marker="dash", size=34, color=colour, line_width=3
            )
        else:
            plot.line("x", "y", source=source, color=colour, line_width=2.5)

    legend = [Key(theme.shorten(level, 30), colour, "line") for level, colour in palette.items()]
    if palette and not set(scatter.colours) <= palette.keys():
        legend.append(Key("Other", INK, "line"))
    if count:
        legend.append(Key("Residuals", RESIDUAL_COLOUR, "line"))
    if any(scatter.is_test):
        legend.append(Key("Train", INK if palette else PART_COLOURS["train"], "circle"))
        legend.append(Key("Test", INK if palette else PART_COLOURS["test"], "hollow"))
    return theme.finish(plot, title, legend, _caption(scatter))


def label_levels(plot: Any, levels: list[str]) -> None:
    places = range(0, len(levels), math.ceil(len(levels) / 10))
    theme.set_ticks(plot.xaxis, places, [theme.shorten(levels[i], 14) for i in places])


def _drawable(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _add_points(plot: Any, scatter: Scatter, x: Floats, palette: dict[str, str]) -> None:
    crowded, is_test = len(x) > 400, np.array(scatter.is_test, dtype=bool)
    colours = np.array([palette.get(level, INK) for level in scatter.colours], dtype=object)
    labels = np.array(scatter.colours, dtype=object)
    tooltips = [("Row", "@row"), ("Value", "@y")] + [("Level", "@level")] * bool(palette)
    for part, rows in ("train", ~is_test), ("test", is_test):
        source = {"x": x[rows], "y": scatter.y[rows], "row": scatter.rows[rows].astype(float)}
        if palette:
            source |= {"colour": colours[rows], "level": labels[rows]}
        points = plot.scatter(
            "x",
            "y",
            source=source,
            marker="diamond" if part == "test" else "circle",
            size=(4 if crowded else 8) * (1.5 if part == "test" else 1),
            color="colour" if palette else PART_COLOURS[part],
            fill_alpha=0.1 if part == "test" else 0.3 if crowded else 0.75,
            line_alpha=0 if part == "train" else 0.5 if crowded else 1,
            line_width=1 if crowded else 1.6,
        )
        plot.add_tools(HoverTool(renderers=[points], tooltips=tooltips, limit=3))


def _y_range(scatter: Scatter) -> tuple[float, float]:
    """The points, and the curves as far as they stay near them: a wild fit runs off the chart."""
    points = scatter.y[np.isfinite(scatter.y)]
    low, high = (float(points.min()), float(points.max())) if len(points) else (0.0, 1.0)
    span = high - low or abs(high) or 1.0
    drawn = np.concatenate([[low, high], *(curve.y for curve in scatter.curves)])
    drawn = drawn[np.isfinite(drawn)].clip(low - span / 3, high + span / 3)
    margin = span / (3 if len(scatter.fitted) else 20)  # a live curve needs room to move
    return float(drawn.min() - margin), float(drawn.max() + margin)


def _caption(scatter: Scatter) -> str:
    sentences = []
    if scatter.colour_name and scatter.curves:
        sentences.append(f"Colours show `{scatter.colour_name}`.")
    if len(scatter.x) < scatter.n_rows:
        sentences.append(f"Showing {len(scatter.x):,} of {scatter.n_rows:,} rows.")
    if scatter.held_constant:
        sentences.append(f"Curves hold {listing(scatter.held_constant, 5)} at typical values.")
    return " ".join(sentences)
