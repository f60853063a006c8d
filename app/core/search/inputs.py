"""What the search knows of each input, all from the training rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Integers
from app.core.search.atoms import Atom, Form
from app.core.splines import natural_spline
from app.core.table import Column

MOST_CODES = 30
ROWS_FOR_A_CODE = 8
MARGIN = 0.1  # of its range: how far an input may go before it is held


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-top, 17 - top):
        if low <= (middle := round(low / 2 + high / 2, digits)) <= high:
            return middle
    return low


@dataclass
class SearchInput:
    """`values` are those of the sampled rows, which include the lowest and the highest."""

    name: str
    column: Column
    values: Floats
    by_level: bool = False  # a category with too many rare levels enters one level at a time

    @property
    def is_number(self) -> bool:
        return self.column.type != "category"

    @cached_property
    def distinct(self) -> tuple[Floats, Integers]:
        levels, counts = np.unique(self.values, return_counts=True)
        return levels, counts

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.values, kind="stable")

    @property
    def is_switch(self) -> bool:
        return self.is_number and len(self.distinct[0]) == 2

    @property
    def has_few_levels(self) -> bool:
        """Few enough for each to have a curve of its own."""
        return self.is_switch if self.is_number else not self.by_level

    @property
    def may_bend(self) -> bool:
        """A date is always predicted beyond its range, where only a line is safe."""
        return self.column.type == "number" and len(self.distinct[0]) > 2

    @cached_property
    def may_be_codes(self) -> bool:
        levels, counts = self.distinct
        is_whole = self.may_bend and not (levels % 1).any()
        return is_whole and len(levels) <= MOST_CODES and int(counts.min()) >= ROWS_FOR_A_CODE

    @cached_property
    def forms(self) -> list[Form]:
        forms: list[Form] = ["plain"]
        low, high = self.distinct[0][[0, -1]]
        if self.may_bend and low > 0 and high > 1.5 * low:
            forms.append("log")
        if self.may_bend and (self.fences[0] > low or self.fences[1] < high):
            forms.append("trimmed")
        return forms

    @cached_property
    def fences(self) -> tuple[float, float]:
        """About the bulk of the values. One that has no outlier beyond it is the usual bound."""
        rim = min(max(0.002, 2 / len(self.values)), 0.1)
        low, high = np.quantile(self.values, [rim, 1 - rim]).tolist()
        width, (first, last) = high - low, self.distinct[0][[0, -1]]
        outer = self.bounds("plain")
        return (
            roundest(low - MARGIN * width, low) if 0 < width / 3 < low - first else outer[0],
            roundest(high, high + MARGIN * width) if 0 < width / 3 < last - high else outer[1],
        )

    def bounds(self, form: Form) -> tuple[float, float]:
        """Round numbers a little outside the training range."""
        if form == "trimmed":
            return self.fences
        low, high = self.distinct[0][[0, -1]].tolist()
        room = MARGIN * (high - low)
        if form == "log":
            return roundest(0.6 * low, 0.8 * low), roundest(high + room, high + 2 * room)
        least = 0.0 if 0 <= low <= 2 * room else roundest(low - 2 * room, low - room)
        return least, roundest(high + room, high + 2 * room)

    def cut_near(self, share: float, within: float) -> float:
        """A round value with about `share` of the rows below it."""
        places = np.clip([share - within, share + within], 0, 1) * (len(self.values) - 1)
        return roundest(*self.values[self.order[places.astype(int)]].tolist())

    def columns(self, atom: Atom) -> Floats:
        """(width, rows). Any shift is allowed, since a term's parents are in the model too."""
        values = self.values
        match atom.kind:
            case "category":
                return np.array(values == self.distinct[0][1:, None], dtype=float)
            case "level":
                return np.array([values == atom.value], dtype=float)
            case "step":
                return np.array([values > atom.value], dtype=float)
            case "above" | "below":
                bent = (np.maximum if atom.kind == "above" else np.minimum)(values - atom.value, 0)
                return (bent / (np.abs(bent).max() or 1))[None]
        if atom.form != "plain":
            values = np.log(values) if atom.form == "log" else values.clip(*self.fences)
        if atom.kind == "spline":
            knots = np.unique(np.quantile(values, np.linspace(0, 1, int(atom.value) + 1)))
            return natural_spline(values, tuple(knots.tolist()))
        centred = values - np.median(values)
        return ((centred / (np.abs(centred).max() or 1)) ** int(atom.value))[None]
