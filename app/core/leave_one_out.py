"""Leave-one-out from a single fit: a row's error is its residual over 1 - h, its leverage.

These rows are group 0. Those whose leverage is too near 1 for that division get folds of their own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Integers, Mask, components
from app.core.learning import NO_ROWS, Errors, squared_errors
from app.core.linear import LinearFit
from app.core.sample import Block, Passes, Sample
from app.core.splits import Split

BUCKETS = 1 << 12  # errors are summed into this many, which then stand in for folds
REFIT_LEVERAGE = 1 - 1e-4
LEVERAGE_ONE = 1 - 1e-9
MOST_REFITS = 200  # for one model; beyond that, it is little more than a list of its rows


class _LeftOut(NamedTuple):
    """`values` (K, rows) are on the fitted scale. The division is not safe for `extreme` rows."""

    values: Floats
    refused: Mask
    extreme: Mask


class _Found(NamedTuple):
    errors: Errors
    extreme: Integers  # row numbers


@dataclass
class Shortcut:
    sample: Sample
    split: Split
    fits: Mapping[int, LinearFit]
    passes: Passes

    def split_for_refits(self) -> Split | None:
        """The split with a fold for each row of extreme leverage, if there are any."""
        by_fit = (own.extreme for own in self._on_all_rows.values())
        rows = np.unique(np.concatenate([NO_ROWS, *(r for r in by_fit if len(r) <= MOST_REFITS)]))
        if not len(rows):
            return None
        units = rows if self.split.units is None else self.split.units[rows]
        others_remain = len(rows) < self.sample.count(range(1))
        folds = np.unique(units, return_inverse=True)[1] + others_remain
        group = self.split.group.copy()
        group[group > 0] = folds.max() + 1
        group[rows] = folds
        scheme = self.split.scheme if others_remain else "folds"
        return replace(self.split, group=group, n_training=int(folds.max()) + 1, scheme=scheme)

    def errors(self, sample: Sample) -> dict[int, Errors]:
        """`sample` may lack rows that the fits saw."""
        found = self._on_all_rows if sample is self.sample else self._pass(sample)
        return {i: own.errors for i, own in found.items()}

    def bucket_weights(self, sample: Sample) -> Floats:
        def over_rows(rows: range) -> list[Floats]:
            return [self._bucket(own, own.weights) for own in sample.blocks(range(1), 1, rows)]

        parts = self.passes.map(over_rows, sample.table.n_rows)
        weights: Floats = np.sum([own for part in parts for own in part], axis=0)
        return weights

    def predictions(self, learner: int) -> Iterator[tuple[Block, Floats]]:
        """Each row's value (K, rows) from the other rows, NaN where they cannot give one."""
        fit = self.fits[learner]
        for block, mass in self._blocks(self.sample, range(self.sample.table.n_rows)):
            values, refused, _ = self._left_out(fit, block, mass)
            yield block, np.where(refused, np.nan, fit.target.back_transform(values))

    @cached_property
    def _on_all_rows(self) -> dict[int, _Found]:
        return self._pass(self.sample)

    def _pass(self, sample: Sample) -> dict[int, _Found]:
        @np.errstate(all="ignore")
        def over_rows(rows: range) -> dict[int, _Found]:
            found: dict[int, _Found] = {}
            for block, mass in self._blocks(sample, rows):
                for i, fit in self.fits.items():
                    _add(found, i, self._in_block(fit, block, mass))
            return found

        total: dict[int, _Found] = {}
        for found in self.passes.map(over_rows, sample.table.n_rows):
            for i, own in found.items():
                _add(total, i, own)
        return total

    @staticmethod
    def _left_out(fit: LinearFit, block: Block, mass: Floats) -> _LeftOut:
        directions, damping, n_free, levels = fit.leverage
        matrix = fit.problem.basis.matrix(block)
        products = components(np.c_[directions, fit.coefficients], matrix)
        along, fitted = products[: len(damping)], products[len(damping) :]
        free = np.einsum("ij,ij->j", along[:n_free], along[:n_free]) * mass
        leverage = free[None]
        if n_free < len(damping):
            damped = np.dot(damping[n_free:].T, np.square(along[n_free:], out=along[n_free:]))
            leverage = free + damped * mass
        remaining, actual = 1 - leverage, block.values(fit.target.text)
        remaining[remaining < 1e-11] = np.nan
        refused = free > LEVERAGE_ONE
        if levels.size:  # a row that is all there is of its level
            refused |= np.square(levels.T @ matrix).max(axis=0) * mass > LEVERAGE_ONE
        extreme = leverage.max(axis=0) > REFIT_LEVERAGE
        return _LeftOut(actual - (actual - fitted) / remaining, refused, extreme)

    def _in_block(self, fit: LinearFit, block: Block, mass: Floats) -> _Found:
        target, (values, refused, extreme) = fit.target, self._left_out(fit, block, mass)
        fitted = block.total((values - block.values(target.text)) ** 2) if target.steps else None
        squares = squared_errors(target.back_transform(values), block.values(target.response))
        if block.weights is not None:
            squares *= block.weights
        sse = np.array([self._bucket(block, row) for row in squares])
        errors = Errors(sse, block.row_numbers[refused], sse.sum(1) if fitted is None else fitted)
        return _Found(errors, block.row_numbers[extreme])

    def _blocks(self, sample: Sample, rows: range) -> Iterator[tuple[Block, Floats]]:
        """Blocks, each with the weight that leaves with each row: its own and its copies'."""
        widths = (len(fit.coefficients) + fit.coefficients.shape[1] for fit in self.fits.values())
        for block in sample.blocks(range(1), max(widths, default=1), rows):
            mass = np.ones(block.size) if block.weights is None else block.weights
            if self.split.units is not None:
                mass = mass * self._copies[self.split.units[block.rows]]
            yield block, mass

    @cached_property
    def _copies(self) -> Integers:
        assert self.split.units is not None
        return np.bincount(self.split.units[self.sample.group == 0])

    def _bucket(self, block: Block, values: Floats | None) -> Floats:
        size = min(BUCKETS, self.sample.table.n_rows)
        if "buckets" not in block.cache:
            units = block.row_numbers if self.split.units is None else self.split.units[block.rows]
            block.cache["buckets"] = units & (BUCKETS - 1)  # the remainder, without dividing
        return np.bincount(block.cache["buckets"], values, minlength=size).astype(float)


def _add(totals: dict[int, _Found], learner: int, more: _Found) -> None:
    if so_far := totals.get(learner):
        old, new = so_far.errors, more.errors
        refused = np.concatenate([old.refused, new.refused])
        errors = Errors(old.sse + new.sse, refused, old.fitted_sse + new.fitted_sse)
        more = _Found(errors, np.concatenate([so_far.extreme, more.extreme]))
    totals[learner] = more
