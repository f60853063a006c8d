"""How firmly the rows pin down a penalised fit: what (XᵀWX)⁻¹ is to least squares."""

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, StoredFloats, column_norms


class Shrinkage(BaseModel):
    """The geometry of a ridge fit with f free and q penalised features.

    `free_factor` (f, rank) is the free features' inverse factor, and `explained` (f, q) is their
    fit to the penalised ones. What that leaves, over `scales`, has right singular vectors
    `directions` (q, r) and singular `values`. `strengths` has each candidate's λ; a lasso stands
    in for the ridge with as many effective parameters.
    """

    free: list[int]
    penalised: list[int]
    free_factor: StoredFloats
    explained: StoredFloats
    scales: StoredFloats
    directions: StoredFloats
    values: StoredFloats
    strengths: StoredFloats

    def reach(self, slopes: Floats, strength: float) -> Floats:
        """xᵀ(XᵀWX + λS²)⁻¹x for each column x of `slopes`."""
        free = slopes[self.free]
        left = (slopes[self.penalised] - np.dot(self.explained.T, free)) / self.scales[:, None]
        along = np.dot(self.directions.T, left)
        reach: Floats = column_norms(np.dot(self.free_factor.T, free)) ** 2
        reach += np.dot(1 / (self.values**2 + strength), along * along)
        if len(along) < len(left):  # only the penalty holds the directions that no row spans
            beside = column_norms(left - np.dot(self.directions, along))
            reach += np.where(beside > 1e-10 * column_norms(left), beside**2 / strength, 0)
        return reach


def ridge_equivalents(values: Floats, df: Floats) -> Floats:
    """The λ at which a ridge with these singular values has each of `df` effective parameters."""
    if not len(values):
        return np.ones(len(df))
    logs = np.linspace(2 * np.log(values.max()) + 20, 2 * np.log(values.min()) - 10, 400)
    squares = values[:, None] ** 2
    strengths: Floats = np.exp(np.interp(df, (squares / (squares + np.exp(logs))).sum(0), logs))
    return strengths
