"""What all charts share. Backgrounds are clear and ink is grey, to suit light and dark pages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bokeh.embed import json_item
from bokeh.models import BasicTickFormatter, FixedTicker, PlainText
from bokeh.plotting import figure

from app.core.verdict import number

INK = "#737b87"
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
PART_COLOURS = {"train": "#0072b2", "cv": "#e69f00", "test": "#cc79a7"}
PART_MARKERS = {"train": "circle", "cv": "square", "test": "diamond"}
LEVEL_COLOURS = [
    "#009e73",
    "#d55e00",
    "#7b61c9",
    "#56b4e9",
    "#a6761d",
    "#e7298a",
    "#8a9a00",
    "#1b6f8a",
]
DIAGNOSIS_COLOURS = {"underfitting": "#56b4e9", "overfitting": "#d55e00"}


@dataclass
class Key:
    """One entry of a legend. Legends are HTML, so they wrap, and users' text stays text."""

    label: str
    colour: str
    shape: str = "circle"


@dataclass
class Chart:
    title: str
    item: dict[str, Any]
    height: int
    legend: list[Key] = field(default_factory=list)
    caption: str = ""


def new_plot(x_label: str, y_label: str, height: int = 340, **options: Any) -> Any:
    options = {"tools": "", "toolbar_location": None, **options}
    plot: Any = figure(height=height, sizing_mode="stretch_width", min_border_right=16, **options)
    plot.update(background_fill_color=None, border_fill_color=None, outline_line_color=None)
    plot.grid.grid_line_color, plot.grid.grid_line_alpha = INK, 0.16
    for axis in plot.axis:
        axis.update(
            axis_line_color=INK,
            axis_line_alpha=0.5,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_label_text_color=INK,
            major_label_text_font="system-ui",
            major_label_text_font_size="12px",
            axis_label_text_color=INK,
            axis_label_text_font="system-ui",
            axis_label_text_font_size="13px",
            axis_label_text_font_style="normal",
        )
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.update(power_limit_low=-6, power_limit_high=9, precision="auto")
    # PlainText, or Bokeh would read `$$…$$` in a header as TeX.
    plot.xaxis.axis_label = PlainText(text=shorten(x_label, 60))
    plot.yaxis.axis_label = PlainText(text=shorten(y_label, 40))
    return plot


def finish(plot: Any, title: str, legend: list[Key], caption: str = "") -> Chart:
    return Chart(title, dict(json_item(plot)), plot.height, legend, caption)


def set_ticks(axis: Any, places: Sequence[float], labels: Sequence[str]) -> None:
    axis.ticker = FixedTicker(ticks=list(places))
    axis.major_label_overrides = {p: PlainText(text=t) for p, t in zip(places, labels, strict=True)}


def log_ticks(low: float, high: float, most: int = 7) -> list[float]:
    """Round values between two positive ones, as dense as fits."""
    decades = range(math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307) + 1)
    for steps in (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,):
        ticks = [v for d in decades for s in steps if low <= (v := float(f"{s}e{d}")) <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most) or 1] or [low]


def tick_label(value: float) -> str:
    return f"{value:.2g}".replace("e+0", "e").replace("e+", "e") if value >= 1e6 else number(value)


def shorten(text: str, most: int) -> str:
    """Cut the middle, since formulas often differ at their end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - most // 2 + 1 :]}"
