"""A chart as plain data, which static/plot.js draws with BokehJS.

Bokeh's Python models take a second to import and 50 ms to build for each chart, so none are used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from markupsafe import Markup
from pydantic_core import to_json

from app.web.charts.theme import INK, shorten

Scale = Literal["linear", "log", "datetime"]


@dataclass
class Axis:
    """Without `bounds` or `ticks`, they follow the data. Without a `label`, the axis is hidden.

    `ticks` must rise, since a label is left out if it does not clear the one before it.
    """

    label: str | None
    scale: Scale = "linear"
    bounds: tuple[float, float] | None = None
    ticks: list[tuple[float, str]] | None = None
    has_grid: bool = True
    padding: float = 0.1


@dataclass
class Layer:
    """`columns` are the glyph's attributes that vary by row, and `style` those that do not."""

    glyph: str
    columns: dict[str, Any]
    style: dict[str, Any]
    facts: Mapping[str, Sequence[Any] | np.ndarray]
    tooltips: Mapping[str, str]
    name: str | None


@dataclass
class Plot:
    """`guide` is the gradient of a dashed line through the origin. Axes are in `ink`."""

    x: Axis
    y: Axis
    height: int = 340
    guide: float | None = None
    layers: list[Layer] = field(default_factory=list)
    ink: str = INK

    def __post_init__(self) -> None:
        for axis, room in (self.x, 60), (self.y, 40):
            axis.label = axis.label and shorten(axis.label, room)

    def add(
        self,
        glyph: str,
        *,
        facts: Mapping[str, Sequence[Any] | np.ndarray] | None = None,
        tooltips: Mapping[str, str] | None = None,
        name: str | None = None,
        **attributes: Any,
    ) -> None:
        """`glyph` and `attributes` are Bokeh's. `tooltips` may quote columns and `facts`.

        A fact called `candidate` is opened on a click. The page can change a layer with a `name`.
        """
        columns = {k: v for k, v in attributes.items() if isinstance(v, list | np.ndarray)}
        style = {k: v for k, v in attributes.items() if k not in columns}
        self.layers.append(Layer(glyph, columns, style, facts or {}, tooltips or {}, name))

    def as_json(self) -> Markup:
        """Safe inside a script element. A number that is not finite becomes null: a gap."""
        text = to_json(self, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
        return Markup(text.replace("<", "\\u003c"))


@dataclass
class Key:
    """One entry of a legend. Legends are HTML, so they wrap, and users' text stays text."""

    label: str
    colour: str
    shape: str = "circle"


@dataclass
class Chart:
    title: str
    plot: Plot
    legend: list[Key] = field(default_factory=list)
    caption: str = ""
