"""The light pass: levels, ranges, shifts and knots, from the rows that the reported model sees."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.families import Family
from app.core.formula.expressions import column_of, is_category
from app.core.formula.grammar import expression
from app.core.limits import Limits
from app.core.sample import Block, Sample
from app.core.splits import Split
from app.core.table import date_label, level_label
from app.errors import SpecError, as_code

TYPICAL_ROWS = 257
SCATTERED_ROWS = 100_000


class Levels(NamedTuple):
    """A category's levels in order. `values` are the numbers behind the labels of `C(x)`."""

    labels: list[str]
    values: list[float] | None = None
    complete: bool = True  # False if a named test row has some other level


class Frame(NamedTuple):
    """Powers are taken of (x - shift) / scale. The scale is a power of two, so it is exact."""

    shift: float = 0.0
    scale: float = 1.0

    @property
    def rounding_mse(self) -> float:
        """The MSE under which a fit to these values is exact, as far as floats can tell."""
        return min(1e-15 * abs(self.shift) + 2e-15 * self.scale, 1e150) ** 2


@dataclass(frozen=True)
class Extent:
    low: float
    high: float
    typical: float

    @property
    def frame(self) -> Frame:
        # A median resists outliers; rounding it keeps x - shift exact for most data, and readable.
        spread = self.high / 2 - self.low / 2
        if spread < 1e-300:
            return Frame(self.low, _power_of_two(abs(self.low)))
        shift = round(self.typical, 2 - math.floor(math.log10(spread)))
        return Frame(shift, _power_of_two(max(self.high - shift, shift - self.low)))


def _power_of_two(size: float) -> float:
    return math.ldexp(1.0, min(max(math.frexp(size)[1], -1000), 1000))


def survey_levels(
    sample: Sample, split: Split, families: list[Family], limits: Limits
) -> dict[str, Levels]:
    texts = dict.fromkeys(f.text for fam in families for f in fam.factors if f.kind == "category")
    return {text: _levels(sample, split, text, limits.max_levels) for text in texts}


def _levels(sample: Sample, split: Split, text: str, limit: int) -> Levels:
    def distinct(groups: Collection[int]) -> set[float]:
        found: set[float] = set()
        for block in sample.blocks(groups, 1):
            values = block.values(text)
            present = np.flatnonzero(np.bincount(values)) if is_text else np.unique(values)
            found.update(present.tolist())
            if len(found) > limit:
                message = f"{as_code(text)} has more levels than the limit of {limit:,}"
                raise SpecError("formula", f"{message}; leave it out, or group its levels")
        return found

    column = column_of(expression(text), sample.table)
    is_text = is_category(expression(text), sample.table)
    seen = distinct(split.final)
    complete = split.refit_on_all or distinct(split.test) <= seen
    if column and is_text:
        return Levels(sorted(column.levels[int(code)] for code in seen), None, complete)
    label = date_label if column and column.type == "date" else level_label
    return Levels([label(value) for value in sorted(seen)], sorted(seen), complete)


def survey_extents(sample: Sample, groups: range, texts: Collection[str]) -> dict[str, Extent]:
    """The range of each numeric expression, and its median over rows spread through the table."""
    table = sample.table
    n = sample.count(groups)
    spaced = np.linspace(0, n - 1, min(n, TYPICAL_ROWS)).astype(np.intp)
    if n > SCATTERED_ROWS:  # in short runs, since each far-off row of a file is a page to map
        starts = np.random.default_rng(0).integers(spaced[:-1:8], spaced[8::8] - 8)
        spaced = (starts[:, None] + np.arange(8)).ravel()  # uneven, or they could follow a cycle
    rows = spaced if n == table.n_rows else sample.nth_rows(groups, spaced)
    few = Block(table, rows, len(rows))
    typical = np.median([few.values(text) for text in texts], axis=1)

    bounds: dict[str, tuple[float, float]] = {}
    for text in texts if n == table.n_rows else []:
        column = column_of(expression(text), table)
        if column and column.summary.minimum is not None and column.summary.maximum is not None:
            bounds[text] = column.summary.minimum, column.summary.maximum
    unknown = [text for text in texts if text not in bounds]
    for block in sample.blocks(groups, 1) if unknown else []:
        for text in unknown:
            values = block.values(text)
            low, high = bounds.get(text, (math.inf, -math.inf))
            bounds[text] = min(low, float(values.min())), max(high, float(values.max()))
    return {t: Extent(*bounds[t], float(mid)) for t, mid in zip(texts, typical, strict=True)}


def spline_knots(sample: Sample, groups: range, text: str, df: int) -> tuple[float, ...]:
    """The two boundary knots and, between them, `df - 1` at even quantiles, as R's `ns` has."""
    values, filled = np.empty(sample.count(groups)), 0
    for block in sample.blocks(groups, 1):
        values[filled : (filled := filled + block.size)] = block.values(text)
    low, *inner, high = np.quantile(
        values, np.linspace(0, 1, df + 1), overwrite_input=True
    ).tolist()
    return (low, *(knot for knot in inner if low < knot < high), high)
