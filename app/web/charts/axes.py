"""Axes that stay readable: one for losses, and one for the values of a swept setting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from app.web.charts.theme import log_ticks, set_ticks, tick_label

LOG_BEYOND = 6  # when the largest loss is this many times the smallest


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

    @property
    def kind(self) -> str:
        return "log" if self.is_log else "linear"

    def place(self, value: float) -> float:
        inset = (self.high / self.low) ** 0.02 if self.is_log else 1
        return min(max(value, self.low * inset), self.high / inset)

    def label(self, axis: Any, grid: Any) -> None:
        if self.is_log:
            ticks = log_ticks(self.low, self.high)
            set_ticks(axis, ticks, [tick_label(tick) for tick in ticks])
            grid.ticker = ticks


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

    @property
    def bounds(self) -> tuple[float, float]:
        return self.edges[0], self.edges[-1]

    def label(self, axis: Any, grid: Any) -> None:
        set_ticks(axis, list(self.ticks), list(self.ticks.values()))
        grid.visible = False
