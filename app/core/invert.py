"""Read a curve backwards: the input that gives a value, and where the band crosses that value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Integers
from app.core.crossings import crossings, grid_about, monotone_runs, roots_between
from app.core.model import AnyModel, Input
from app.core.predict import Predicted, Reasons, band, curve, extrapolations
from app.core.sample import Block
from app.core.table import Column, ColumnSummary, Table
from app.core.uncertainty import Interval
from app.core.verdict import number
from app.errors import SpecError, listing

VALUES_AT_ONCE = 256
NAMED_VALUES = 50  # ambiguous values that get a message of their own


def curve_inputs(model: AnyModel) -> list[Input]:
    """The inputs that a curve can be read along."""
    return [own for own in model.inputs if not model.is_category(own)]


def unknown_input(model: AnyModel, given: set[str]) -> Input:
    if not (numbers := [own for own in curve_inputs(model) if own.name not in given]):
        raise SpecError("given", "the model has no numeric input left to solve for")
    if others := [own.name for own in model.inputs if own.name not in {*given, numbers[0].name}]:
        wanted = f"to solve for `{numbers[0].name}`, give {listing(others)}"
        raise SpecError("given", f"a curve is read along one input; {wanted}")
    return numbers[0]


@dataclass
class Inverter:
    """`given` is one row, with the model's other inputs. `unknown` is solved for."""

    model: AnyModel
    position: int
    unknown: Input
    given: Table
    level: float = 0.95
    interval: Interval = "prediction"
    replicates: int = 1

    def __post_init__(self) -> None:
        self._low, self._high = self.unknown.low or 0.0, self.unknown.high or 0.0
        self._grid, self._slack = grid_about(self._low, self._high), 1e-9 * (self._high - self._low)

    @np.errstate(all="ignore")
    def invert(self, values: Floats, with_intervals: bool = True) -> Predicted:
        reasons = Reasons(len(values))
        reasons.give(np.isnan(values), "missing_input", "The value is missing.")
        wanted = self.model.transform.transform(values)
        found = self._solve(wanted, values, reasons)
        lower, upper = np.full((2, len(values)), np.nan)
        solved = np.flatnonzero(reasons.of_row == 0)
        for start in range(0, len(solved), VALUES_AT_ONCE) if with_intervals else ():
            rows = solved[start : start + VALUES_AT_ONCE]
            lower[rows], upper[rows] = (self._limit(wanted[rows], found[rows], s) for s in (-1, 1))
        predicted = Predicted(found, lower, upper, reasons)
        self._explain(predicted, with_intervals)
        return predicted

    def _solve(self, wanted: Floats, values: Floats, reasons: Reasons) -> Floats:
        """Solutions inside the fitted range outrank those beyond it."""
        inside, beyond = self._stretches
        roots = np.vstack([self._roots(wanted, inside), *self._flat_ends(wanted)])
        further = np.where(np.isnan(roots).all(axis=0), self._roots(wanted, beyond), np.nan)
        first, last = (f.reduce(np.vstack([roots, further])) for f in (np.fmin, np.fmax))
        several = last - first > self._slack
        for row in np.flatnonzero(several)[:NAMED_VALUES]:
            places = f"`{self.unknown.name}` = {number(first[row])} and at {number(last[row])}"
            message = f"The curve has this value at {places}."
            reasons.give(values == values[row], "ambiguous", message)
        reasons.give(several, "ambiguous", "The curve has this value more than once.")

        heights = [np.full(1, np.nan), *(self._heights[places] for places in inside + beyond)]
        reached = self.model.transform.back_transform(np.concatenate(heights))
        low, high = np.fmin.reduce(reached), np.fmax.reduce(reached)
        for rows, why in (
            (values > high, f"above the curve, which rises no higher than {number(high)}"),
            (values < low, f"below the curve, which falls no lower than {number(low)}"),
            (True, "one that the curve does not take"),
        ):
            reasons.give(np.isnan(first) & rows, "no_solution", f"The value is {why}.")
        return np.where(several, np.nan, first)

    def _roots(self, wanted: Floats, stretches: list[Integers]) -> Floats:
        """Shape (stretches + 1, values); the first row is NaN."""
        roots = [
            crossings(lambda x: self._band(x)[0], self._grid[own], self._heights[own], wanted)
            for own in stretches
        ]
        return np.array([np.full(len(wanted), np.nan), *roots])

    def _flat_ends(self, wanted: Floats) -> tuple[Floats, Floats]:
        """The first and last grid point in range that has each value: a flat piece has many."""
        inside = (self._grid >= self._low) & (self._grid <= self._high)
        order = np.argsort(self._heights[inside], kind="stable")
        x, y = self._grid[inside][order], self._heights[inside][order]
        first, last = np.searchsorted(y, wanted, "left"), np.searchsorted(y, wanted, "right") - 1
        is_flat = (last > first) & ~np.isnan(wanted)
        low, high = (np.where(is_flat, x.take(own, mode="clip"), np.nan) for own in (first, last))
        return low, high

    def _limit(self, wanted: Floats, found: Floats, side: int) -> Floats:
        """The nearest point on one side at which the band no longer holds the value."""

        def excess(x: Floats, value: Floats) -> Floats:
            fitted, margin, _ = self._band(x)
            return np.abs(fitted - value) - margin

        x, fitted, margin = (own[::side] for own in (self._grid, *self._grid_band))
        is_held = np.abs(fitted - wanted[:, None]) <= margin
        has_left = ~is_held & (side * x > side * found[:, None])
        after = has_left.argmax(axis=1)
        start = np.where(side * x[after - 1] > side * found, x[after - 1], found)
        limits = np.where(has_left.any(1), roots_between(excess, start, x[after], wanted), np.nan)
        return np.where(excess(found, wanted) >= 0, found, limits)  # an exact fit has no band

    def _explain(self, found: Predicted, with_intervals: bool) -> None:
        _, margin, without_band = self._band(found.value)
        no_lower, no_upper = np.isnan(found.lower), np.isnan(found.upper)
        remarks = {
            without_band: ~np.isfinite(margin),
            "The band holds this value everywhere, so it has no limits.": no_lower & no_upper,
            "The band holds this value all the way down, so it has no lower limit.": no_lower,
            "The band holds this value all the way up, so it has no upper limit.": no_upper,
        }
        below, above = found.value < self._low - self._slack, found.value > self._high + self._slack
        # Clipped, so that only the given inputs and their combination with this one are judged.
        x = found.value.clip(self._low, self._high)
        for rows, message in (
            (below, f"`{self.unknown.name}` is below the range that was fitted."),
            (above, f"`{self.unknown.name}` is above the range that was fitted."),
            *extrapolations(self.model, Block(self._table(x), slice(None), len(x))),
        ):
            for remark, own in remarks.items() if with_intervals else []:
                found.reasons.give(rows & own, "extrapolation", f"{message} {remark}")
            found.reasons.give(rows, "extrapolation", message)
        for remark, own in remarks.items() if with_intervals else []:
            found.reasons.give(own, "ok", remark)

    @cached_property
    def _grid_band(self) -> tuple[Floats, Floats]:
        return self._band(self._grid)[:2]

    @cached_property
    def _heights(self) -> Floats:
        """The curve over the grid, on the fitted scale, and NaN where it has no value."""
        values = curve(self.model, self.model.final, self.position, self._table(self._grid))
        fitted = self._grid_band[0]
        return np.where(np.isnan(values) | np.isinf(fitted), np.nan, fitted)

    @cached_property
    def _stretches(self) -> tuple[list[Integers], list[Integers]]:
        """Runs of the grid with no turn: those in range, and one that goes on from each end."""
        first, last = np.searchsorted(self._grid, [self._low, self._high])
        beyond = []
        for outward in np.arange(first + 1, -1, -1), np.arange(last - 1, len(self._grid)):
            runs = monotone_runs(self._heights, outward)
            if runs and runs[0][0] == outward[0] and len(runs[0]) > 2:
                beyond.append(runs[0][1:])
        return monotone_runs(self._heights, np.arange(first, last + 1)), beyond

    def _band(self, x: Floats) -> tuple[Floats, Floats, str]:
        block = Block(self._table(x), slice(None), len(x))
        return band(self.model, self.position, block, self.level, self.interval, self.replicates)

    def _table(self, x: Floats) -> Table:
        summary = ColumnSummary(name=self.unknown.name, type=self.unknown.type)
        return self.given.repeated(len(x), Column(summary, x))
