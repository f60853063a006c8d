"""Leave-one-out from a single fit: a row's error is its residual over 1 - h, its leverage.

These rows are group 0. Those whose leverage is too near 1 for that division get folds of their own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.learning import NO_ROWS, Errors, squared_errors
from app.core.linear import LinearFit
from app.core.sample import Block, Passes, Sample
from app.core.splits import Split

BUCKETS = 4096  # errors are summed into this many, which then stand in for folds
REFIT_LEVERAGE = 1 - 1e-4
LEVERAGE_ONE = 1 - 1e-9
MOST_REFITS = 200  # for one model; beyond that, it is little more than a list of its rows


@dataclass
class Shortcut:
    sample: Sample
    split: Split
    fits: Mapping[int, LinearFit]
    passes: Passes

    def split_for_refits(self) -> Split | None:
        """The split with a fold for each row of extreme leverage, if there are any."""

        def extreme(rows: range) -> list[list[Integers]]:
            return [
                [b.row_numbers[self._is_extreme(fit, b, mass)] for fit in self.fits.values()]
                for b, mass in self._blocks(self.sample, rows)
            ]

        parts = self.passes.map(extreme, self.sample.table.n_rows)
        by_fit = map(np.concatenate, zip(*(own for part in parts for own in part), strict=True))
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

        def over_rows(rows: range) -> dict[int, Errors]:
            found: dict[int, Errors] = {}
            for block, mass in self._blocks(sample, rows):
                for i, fit in self.fits.items():
                    _add(found, i, self._block_errors(fit, block, mass))
            return found

        total: dict[int, Errors] = {}
        for found in self.passes.map(over_rows, sample.table.n_rows):
            for i, errors in found.items():
                _add(total, i, errors)
        return total

    def bucket_weights(self, sample: Sample) -> Floats:
        blocks = sample.blocks(range(1), 1)
        weights: Floats = np.sum([self._bucket(block, block.weights) for block in blocks], axis=0)
        return weights

    def predictions(self, learner: int) -> Iterator[tuple[Block, Floats]]:
        """Each row's value (K, rows) from the other rows, NaN where they cannot give one."""
        fit = self.fits[learner]
        for block, mass in self._blocks(self.sample, range(self.sample.table.n_rows)):
            left_out, refused = self._left_out(fit, block, mass)
            yield block, np.where(refused, np.nan, fit.target.back_transform(left_out))

    def _left_out(self, fit: LinearFit, block: Block, mass: Floats) -> tuple[Floats, Mask]:
        """Values on the fitted scale, and the rows that are refused."""
        reach, actual = self._reach(fit, block, mass), block.values(fit.target.text)
        remaining = 1 - np.dot(fit.leverage.damping.T, reach)
        remaining[remaining < 1e-11] = np.nan
        is_free = reach[: fit.leverage.n_free].sum(axis=0) > LEVERAGE_ONE
        left_out = actual - (actual - fit.fitted(block)) / remaining
        return left_out, is_free | self._is_lone(fit, block, mass)

    def _block_errors(self, fit: LinearFit, block: Block, mass: Floats) -> Errors:
        target, (left_out, refused) = fit.target, self._left_out(fit, block, mass)
        fitted = block.total((left_out - block.values(target.text)) ** 2) if target.steps else None
        squares = squared_errors(target.back_transform(left_out), block.values(target.response))
        if block.weights is not None:
            squares *= block.weights
        sse = np.array([self._bucket(block, row) for row in squares])
        return Errors(sse, block.row_numbers[refused], sse.sum(1) if fitted is None else fitted)

    def _is_extreme(self, fit: LinearFit, block: Block, mass: Floats) -> Mask:
        extreme: Mask = (
            np.dot(fit.leverage.damping.max(axis=1), self._reach(fit, block, mass)) > REFIT_LEVERAGE
        )
        return extreme

    @staticmethod
    def _reach(fit: LinearFit, block: Block, mass: Floats) -> Floats:
        reach: Floats = np.dot(fit.leverage.directions.T, fit.problem.basis.matrix(block))
        reach *= reach
        reach *= mass
        return reach

    @staticmethod
    def _is_lone(fit: LinearFit, block: Block, mass: Floats) -> Mask:
        """Rows that are all there is of their level."""
        shares = (fit.leverage.levels.T @ fit.problem.basis.matrix(block)) ** 2
        lone: Mask = shares.max(axis=0, initial=0) * mass > LEVERAGE_ONE
        return lone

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
            block.cache["buckets"] = units % size
        return np.bincount(block.cache["buckets"], values, minlength=size).astype(float)


def _add(totals: dict[int, Errors], learner: int, more: Errors) -> None:
    if so_far := totals.get(learner):
        refused = np.concatenate([so_far.refused, more.refused])
        more = Errors(so_far.sse + more.sse, refused, so_far.fitted_sse + more.fitted_sse)
    totals[learner] = more
