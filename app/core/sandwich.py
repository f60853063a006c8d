"""Standard errors that hold when the spread is uneven (HC3), or rows come in clusters (CR1).

With F the inverse factor, a row x of weight w and residual e has the score w·e·Fᵀx, and the
covariance is F M Fᵀ. M sums the squares of the scores: each over 1 - h for HC3, and added up within
each cluster first for CR1. See MacKinnon and White (1985), and Cameron and Miller (2015).
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Floats, column_norms
from app.core.factor import merge
from app.core.leave_one_out import LEVERAGE_ONE
from app.core.model import AnyModel, Sandwich
from app.core.sample import Block, Passes, Sample
from app.core.spec import StandardErrors


@dataclass
class SandwichMaker:
    """`groups` are those that the reported models see."""

    rule: StandardErrors
    sample: Sample
    groups: Collection[int]
    passes: Passes

    def make(self, model: AnyModel) -> Sandwich | None:
        inverse = model.final.inverse_factor
        if self.rule.kind == "classical" or inverse is None or model.final.stated is not None:
            return None
        if not 0 < inverse.shape[1] < model.n:
            return None
        return self._hc3(model, inverse) if self.rule.kind == "hc3" else self._cr1(model, inverse)

    def _hc3(self, model: AnyModel, inverse: Floats) -> Sandwich:
        def over_rows(rows: range) -> tuple[Floats, Floats]:
            meat = lone = np.zeros((0, inverse.shape[1]))
            for block in self.sample.blocks(self.groups, len(inverse), rows):
                whitened, residuals = _scores(model, inverse, block)
                leverage = column_norms(whitened) ** 2 * block.precisions
                is_lone = leverage > LEVERAGE_ONE
                sizes = residuals * block.precisions * np.sqrt(block.counts) / (1 - leverage)
                meat = merge(meat, (whitened * np.where(is_lone, 0, sizes)).T)
                lone = np.vstack([lone, (whitened / column_norms(whitened))[:, is_lone].T])
            return meat, lone

        meats, lones = zip(*self.passes.map(over_rows, self.sample.table.n_rows), strict=True)
        return Sandwich(
            factor=inverse @ merge(*meats).T,
            unmeasured=inverse @ np.vstack(lones).T,
            df=model.n - inverse.shape[1],
        )

    def _cr1(self, model: AnyModel, inverse: Floats) -> Sandwich:
        count, rank = len(self._clusters), inverse.shape[1]
        totals = np.zeros((count, rank))
        for block in self.sample.blocks(self.groups, len(inverse)):
            whitened, residuals = _scores(model, inverse, block)
            present, places = np.unique(self._labels(block), return_inverse=True)
            pulls = residuals * block.precisions * block.counts
            adder = csr_array((pulls, (places, np.arange(block.size))))
            totals[np.searchsorted(self._clusters, present)] += adder @ whitened.T
        correction = count / (count - 1) * (model.n - 1) / (model.n - rank)
        factor = inverse @ merge(totals).T * correction**0.5
        return Sandwich(factor=factor, unmeasured=inverse[:, :0], df=count - 1)

    def _labels(self, block: Block) -> Floats:
        return self.sample.table.columns[self.rule.column or ""].read(block.rows)

    @cached_property
    def _clusters(self) -> Floats:
        parts = [np.unique(self._labels(block)) for block in self.sample.blocks(self.groups, 1)]
        return np.unique(np.concatenate(parts))


def _scores(model: AnyModel, inverse: Floats, block: Block) -> tuple[Floats, Floats]:
    """Fᵀx for each row, (rank, rows), and the residuals."""
    slopes, fitted = model.linearise(0, block)
    return np.dot(inverse.T, slopes), block.values(model.target) - fitted
