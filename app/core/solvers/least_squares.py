"""Exact least squares, with columns that repeat earlier ones set aside."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from app.core.arrays import Floats, column_norms
from app.core.factor import clear_first_column, merge


@dataclass
class Projection:
    """The least-squares fit of q right-hand sides on p columns of rank r.

    `coefficients` (p, q) are zero for aliased columns. `residuals` (m, q) is a factor of the
    residuals, and `triangle` (r, r) of the `kept` columns. `null_space` (p, p - r) has a column for
    each aliased one: 1 there, less its combination of the others.
    """

    coefficients: Floats
    residuals: Floats
    triangle: Floats
    null_space: Floats
    kept: list[int]
    aliased: list[int]

    @cached_property
    def inverse_factor(self) -> Floats:
        """(p, r): times its transpose, it is (XᵀX)⁻¹. A fold that is only scored needs none."""
        inverse = np.zeros((len(self.coefficients), len(self.kept)))
        if self.kept:
            inverse[self.kept] = lapack.dtrtri(self.triangle)[0]
        return inverse


def project(columns: Floats, targets: Floats, thresholds: Floats) -> Projection:
    """A column is aliased if what earlier ones leave of it is no longer than its threshold."""
    p = columns.shape[1]
    factor = merge(np.hstack([columns, targets]))
    kept = _triangularise_kept(factor, thresholds)
    rank = len(kept)
    aliased = sorted(set(range(p)) - set(kept))
    solved = np.zeros((p, factor.shape[1] - rank))
    triangle = factor[:rank, kept]
    if rank:
        others = factor[:rank, [*aliased, *range(p, factor.shape[1])]]
        solved[kept] = lapack.dtrtrs(triangle, others)[0]
    null_space = -solved[:, : len(aliased)]
    null_space[aliased, range(len(aliased))] = 1
    coefficients, residuals = solved[:, len(aliased) :], factor[rank:, p:]
    return Projection(coefficients, residuals, triangle, null_space, kept, aliased)


def _triangularise_kept(factor: Floats, thresholds: Floats) -> list[int]:
    """Reflect `factor` in place so that its independent columns, taken in order, are triangular."""
    p = len(thresholds)
    if len(factor) >= p and (np.abs(factor.diagonal()[:p]) > thresholds).all():
        return list(range(p))
    kept: list[int] = []
    for j in range(p):
        # Below row j the column is zero already, so each reflection is only as tall as the skips.
        rest = factor[len(kept) : j + 1, j:]
        length = column_norms(rest[:, :1])[0]
        if not length > thresholds[j]:
            rest[:, 0] = 0
            continue
        if len(rest) > 1:
            clear_first_column(rest)
        kept.append(j)
    return kept
