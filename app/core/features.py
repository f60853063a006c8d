"""Features, the columns of a model matrix, and their values on a block of rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, groupby, product
from math import comb, prod
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.formula.expressions import column_of
from app.core.formula.grammar import expression
from app.core.sample import Block
from app.core.splines import natural_spline
from app.core.survey import Frame, Levels


class Variable(NamedTuple):
    """A numeric expression or, with knots, one basis function of its spline."""

    text: str
    knots: tuple[float, ...] = ()
    position: int = 0


class Power(NamedTuple):
    """((x - shift) / scale)^exponent if centred, else (x / scale)^exponent."""

    variable: Variable
    exponent: int = 1
    centred: bool = False


Cell = tuple[tuple[str, int], ...]  # sorted pairs of a category and one of its levels


class Feature(NamedTuple):
    """A product of powers, on the rows of one cell and zero elsewhere."""

    powers: tuple[Power, ...] = ()
    cell: Cell = ()

    @property
    def raw(self) -> "Feature":
        return Feature(tuple(Power(p.variable, p.exponent) for p in self.powers), self.cell)

    def with_exponents(self, exponents: Sequence[int]) -> "Feature":
        pairs = zip(self.powers, exponents, strict=True)
        return Feature(tuple(Power(p.variable, k, p.centred) for p, k in pairs if k), self.cell)

    def expansion(self) -> Iterator[tuple["Feature", int, list[tuple[str, int]]]]:
        """The binomial expansion when each centred variable u becomes u + d.

        Yields a lower feature, its binomial coefficient, and the powers of the d's beside it.
        """
        choices = [range(p.exponent + 1) if p.centred else [p.exponent] for p in self.powers]
        for kept in product(*choices):
            pairs = list(zip(self.powers, kept, strict=True))
            binomial = prod(comb(p.exponent, k) for p, k in pairs)
            moved = [(p.variable.text, p.exponent - k) for p, k in pairs if k < p.exponent]
            yield self.with_exponents(kept), binomial, moved


ONES = Feature()


def plain(text: str) -> Feature:
    """The feature that is just an expression, centred."""
    return Feature((Power(Variable(text), centred=True),))


def scale_of(power: Power, frames: Mapping[str, Frame]) -> float:
    return 1.0 if power.variable.knots else frames[power.variable.text].scale


def level_codes(category: str, levels: Mapping[str, Levels], block: Block) -> Integers:
    """Each row's place among the category's levels, or -1."""
    key = ("codes", category)
    if key not in block.cache:
        own, values = levels[category], block.values(category)
        column = column_of(expression(category), block.table)
        if column and own.values is None:
            places = {label: place for place, label in enumerate(own.labels)}
            codes = np.array([*(places.get(label, -1) for label in column.levels), -1])[values]
        else:
            known = np.array(own.values)
            codes = np.searchsorted(known, values).clip(max=len(known) - 1)
            codes[known[codes] != values] = -1
        block.cache[key] = codes
    cached: Integers = block.cache[key]
    return cached


class _Run(NamedTuple):
    """Neighbouring first powers. Filled together, in few calls, they hold up no other thread."""

    places: slice
    powers: list[Power]
    shifts: Floats
    factors: Floats


@dataclass(eq=False)
class Basis:
    """Features, with all that is needed to evaluate them.

    `optional` are the places of those that count as 0 where they have no value.
    """

    features: Sequence[Feature]
    frames: Mapping[str, Frame]
    levels: Mapping[str, Levels]
    optional: Sequence[int] = ()

    def matrix(self, block: Block) -> Floats:
        """Shape (features, rows), so that its transpose is in LAPACK's order."""
        if self not in block.cache:
            matrix = np.empty((len(self.features), block.size))
            known: dict[Power, Floats] = {}
            with np.errstate(all="ignore"):
                for run in self._runs:
                    rows = matrix[run.places]
                    self._fill_run(rows, run, block)
                    known.update(zip(run.powers, rows, strict=True))
                for place in self._others:
                    self._fill(matrix[place], self.features[place], block, known)
            for place in self.optional:
                np.nan_to_num(matrix[place], copy=False, posinf=0, neginf=0)
            block.cache[self] = matrix
        cached: Floats = block.cache[self]
        return cached

    def in_cell(self, cell: Cell, block: Block) -> Mask:
        inside = np.ones(block.size, dtype=bool)
        for category, level in cell:
            inside &= level_codes(category, self.levels, block) == level
        return inside

    def uncentred(self, variable: Variable, block: Block) -> Floats:
        if not variable.knots:
            return block.values(variable.text)
        key = (variable.text, variable.knots)
        if key not in block.cache:
            block.cache[key] = natural_spline(block.values(variable.text), variable.knots)
        values: Floats = block.cache[key][variable.position]
        return values

    @cached_property
    def _runs(self) -> list[_Run]:
        groups = groupby(range(len(self.features)), self._is_first_power)
        runs = (list(places) for is_first, places in groups if is_first)
        return [self._run([self.features[i].powers[0] for i in own], own[0]) for own in runs]

    @cached_property
    def _others(self) -> list[int]:
        return [*filterfalse(self._is_first_power, range(len(self.features)))]

    def _is_first_power(self, place: int) -> bool:
        powers, cell = self.features[place]
        return len(powers) == 1 and powers[0].exponent == 1 and not cell

    def _run(self, powers: list[Power], start: int = 0) -> _Run:
        shifts = [[self.frames[own.variable.text].shift if own.centred else 0.0] for own in powers]
        factors = [[1 / scale_of(own, self.frames)] for own in powers]
        return _Run(slice(start, start + len(powers)), powers, np.array(shifts), np.array(factors))

    def _fill_run(self, rows: Floats, run: _Run, block: Block) -> None:
        values = [self.uncentred(power.variable, block) for power in run.powers]
        np.concatenate(values, out=rows.ravel())
        rows -= run.shifts
        rows *= run.factors

    def _fill(
        self, row: Floats, feature: Feature, block: Block, known: dict[Power, Floats]
    ) -> None:
        if len(feature.powers) == 1 and not feature.cell and feature.powers[0] not in known:
            self._power(feature.powers[0], block, known, out=row)
            return
        row[:] = self.in_cell(feature.cell, block) if feature.cell else 1.0
        for power in feature.powers:
            row *= self._power(power, block, known)

    def _power(
        self, power: Power, block: Block, known: dict[Power, Floats], out: Floats | None = None
    ) -> Floats:
        if power not in known:
            variable, exponent, centred = power
            if exponent > 1:
                lower = self._power(Power(variable, exponent - 1, centred), block, known)
                first = self._power(Power(variable, 1, centred), block, known)
                known[power] = np.multiply(lower, first, out=out)
            else:
                known[power] = np.empty(block.size)
                self._fill_run(known[power][None], self._run([power]), block)
        return known[power]
