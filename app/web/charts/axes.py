"""Axes that stay readable: for losses, for a swept setting, and for a column of the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from app.core.arrays import Floats
from app.core.table import ColumnType
from app.web.charts.plot import Axis, Scale
from app.web.charts.theme import log_ticks, shorten, tick_label

LOG_BEYOND = 6  # when the largest loss is this many times the smallest
MILLISECONDS_A_DAY = 86_400_000


@dataclass
class LossAxis:
    low: float
    high: float
    is_log: bool

    @classmethod
    def fitting(cls, values: Sequence[float], best: float, reach: float) -> "LossAxis":
        """Covers the values within `reach` times `best`. Others are drawn at its edges."""
        near = [value for value in values if best / reach <= value <= best * reach] or [best]
        low, high = min(near), max(near)
        if high > LOG_BEYOND * low or (low > 0 and len(near) < len(values)):
            margin = max(high / low, 2) ** 0.12
            return cls(low / margin, high * margin, is_log=True)
        margin = max(0.12 * (high - low), 0.02 * high) or 1.0
        return cls(max(low - margin, 0), high + margin, is_log=False)

    def place(self, value: float) -> float:
        inset = (self.high / self.low) ** 0.02 if self.is_log else 1
        return min(max(value, self.low * inset), self.high / inset)

    def axis(self, label: str) -> Axis:
        if not self.is_log:
            return Axis(label, bounds=(self.low, self.high))
        ticks = [(tick, tick_label(tick)) for tick in log_ticks(self.low, self.high)]
        return Axis(f"{label} (log scale)", "log", (self.low, self.high), ticks)


@dataclass
class SettingAxis:
    """`places` and `edges` are positions on a linear axis. λ is placed by its logarithm."""

    title: str
    places: list[float]
    edges: list[float]
    ticks: dict[float, str]

    @classmethod
    def of(cls, name: str, values: Sequence[float]) -> "SettingAxis":
        """`values` are in rising order."""
        places = [float(value) for value in values]
        every = math.ceil(len(values) / 12)
        ticks = {float(value): tick_label(value) for value in values[::every]}
        if name == "lambda":
            positive = [value for value in values if value > 0] or [1.0]
            ticks = {math.log10(v): tick_label(v) for v in log_ticks(positive[0], positive[-1])}
            gap = max(1.0, math.log10(positive[-1]) / 8 - math.log10(positive[0]) / 8)
            zero = math.log10(positive[0]) - gap
            places = [math.log10(value) if value > 0 else zero for value in values]
            ticks |= {zero: "0"} if values[0] == 0 else {}
        middles = [(a + b) / 2 for a, b in pairwise(places)] or [places[0] + 0.5]
        edges = [2 * places[0] - middles[0], *middles, 2 * places[-1] - middles[-1]]
        return cls(
            "λ (log scale)" if name == "lambda" else name,
            places,
            edges if len(places) > 1 else edges[:2],
            ticks,
        )

    def axis(self) -> Axis:
        bounds = self.edges[0], self.edges[-1]
        return Axis(self.title, bounds=bounds, ticks=sorted(self.ticks.items()), has_grid=False)


@dataclass
class ColumnAxis:
    """A category's values are places among its `levels`, and a date's are days.

    `dilutions` are spaced by their logarithms, with room for a blank.
    """

    name: str
    type: ColumnType
    levels: Sequence[str] = ()
    dilutions: Sequence[float] = ()

    def axis(self) -> Axis:
        if self.dilutions:
            shown = np.array(self.dilutions[:: math.ceil(len(self.dilutions) / 9)])
            marks = zip(self.place(shown).tolist(), map(tick_label, shown), strict=True)
            return Axis(f"{self.name} (log scale)", ticks=list(marks))
        places = range(0, len(self.levels), math.ceil(len(self.levels) / 10) or 1)
        ticks = [(float(place), shorten(self.levels[place], 14)) for place in places]
        scale: Scale = "datetime" if self.type == "date" else "linear"
        return Axis(self.name, scale, ticks=ticks or None)

    def place(self, values: Floats) -> Floats:
        if self.dilutions:
            return np.arcsinh(2 * values / (self.dilutions[0] or self.dilutions[1]))
        return values * (MILLISECONDS_A_DAY if self.type == "date" else 1)

    def spread(self, values: Floats) -> Floats:
        """As `place`, with the points of a level moved apart."""
        if not self.levels:
            return self.place(values)
        return values + np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
