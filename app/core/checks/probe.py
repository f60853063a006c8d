"""Would some further columns explain what a model leaves? Score tests on a sample of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from app.core.arrays import Floats, column_norms

LEAST_DF = 3
ROBUST_ROWS = 60


class Gain(NamedTuple):
    """`share` is the part of the residual variance that goes, beyond what chance would take."""

    p: float = 1.0
    share: float = 0.0


@dataclass
class Probe:
    """`basis` (rank, rows) is orthonormal, and `residuals` are square to it. Both are weighted."""

    basis: Floats
    residuals: Floats
    root_weights: Floats

    @classmethod
    def of(cls, slopes: Floats, residuals: Floats, root_weights: Floats) -> "Probe":
        return cls(slopes[:0], residuals * root_weights, root_weights).including(slopes)

    @property
    def df(self) -> int:
        return len(self.residuals) - len(self.basis)

    def including(self, columns: Floats) -> "Probe":
        new = self._new_directions(columns)
        if len(new) and abs(new[0] @ new[0] - 1) > 1e-13:  # the weakest direction comes first
            new = _orthonormal(new)  # mends what squaring a poorly conditioned matrix lost
        left = self.residuals - np.dot(np.dot(new, self.residuals), new)
        return Probe(np.vstack([self.basis, new]), left, self.root_weights)

    def gain(self, columns: Floats, robust: bool = False) -> Gain:
        """By the F test. With `robust`, uneven spread alone cannot pass it (Wooldridge, 1991)."""
        new = self._new_directions(columns)
        scores, total = np.dot(new, self.residuals), self.residuals @ self.residuals
        count, df, explained = len(new), self.df - len(new), scores @ scores
        if not count or df < LEAST_DF or not total > 0:
            return Gain()
        left = max(total - explained, 1e-300 * total)
        p = special.fdtrc(count, df, min(explained / left, 1e100) * df / count)
        if robust and p < 0.05 and len(self.residuals) >= ROBUST_ROWS:
            pulls = _orthonormal(new * self.residuals).sum(axis=1)
            p = p if special.chdtrc(count, pulls @ pulls) < 0.05 else 1.0
        return Gain(float(p), float(1 - (left / df) / (total / self.df)))

    def most_shares(self, trials: Floats) -> Floats:
        """For each of many sets of columns (sets, columns, rows), a bound on its `gain`'s share."""
        weighted = np.multiply(trials, self.root_weights / self.root_weights.max(), order="C")
        flat = weighted.reshape(-1, weighted.shape[-1])
        along = np.dot(flat, self.basis.T).reshape(*weighted.shape[:2], -1)
        own = weighted @ weighted.mT
        squares, directions = np.linalg.eigh(own - along @ along.mT)
        scores = np.vecmat(weighted @ self.residuals, directions)
        floor = 1e-15 * own.diagonal(axis1=1, axis2=2).max(axis=1, keepdims=True)
        explained: Floats = (scores**2 / np.maximum(np.abs(squares), floor)).sum(axis=1)
        return explained / (self.residuals @ self.residuals)

    def _new_directions(self, columns: Floats) -> Floats:
        weighted = columns * self.root_weights
        sizes = column_norms(weighted.T)
        if not (usable := sizes > 0).all():
            weighted, sizes = weighted[usable], sizes[usable]
        weighted /= sizes[:, None]
        if len(self.basis):
            weighted -= np.dot(np.dot(weighted, self.basis.T), self.basis)
        return _orthonormal(weighted, floor=1e-13)


def _orthonormal(rows: Floats, floor: float = 0.0) -> Floats:
    squares, directions = np.linalg.eigh(np.dot(rows, rows.T))
    firm = squares > max(floor, 1e-13 * squares.max(initial=0))
    basis: Floats = np.dot((directions[:, firm] / np.sqrt(squares[firm])).T, rows)
    return basis


def ranks(values: Floats) -> Floats:
    """Centred and of length 1, with ties sharing a rank: their product is Spearman's ρ."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    centred: Floats = (np.cumsum(counts) - counts / 2)[places] - len(values) / 2
    return centred / (np.linalg.norm(centred) or 1.0)


def powers(values: Floats, highest: int) -> Floats:
    """Well-conditioned polynomials of degrees 1 to `highest`: (..., degrees, rows)."""
    low, high = (end(values, axis=-1, keepdims=True) / 2 for end in (np.min, np.max))
    scaled = (values - (low + high)) / np.where(high > low, high - low, np.inf)
    return np.polynomial.chebyshev.chebvander(scaled, highest).mT[..., 1:, :]


def indicators(values: Floats) -> Floats:
    levels: Floats = (values == np.unique(values)[:, None]).astype(float)
    return levels
