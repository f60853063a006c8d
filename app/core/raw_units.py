"""Coefficients of the shifted features that are fitted, in the units that the user wrote."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from app.core.arrays import Floats
from app.core.features import Feature
from app.core.model import Solution
from app.core.span import Span
from app.core.survey import Levels


class RawUnits:
    """Converts from the shifted features that were fitted to the terms that the user wrote."""

    def __init__(
        self, features: Sequence[Feature], levels: Mapping[str, Levels], solution: Solution
    ) -> None:
        self._solution, span = solution, Span(features, levels)
        self._exact = [span.in_raw_units(feature, solution.frames) for feature in features]
        entries = [(i, j, _float(v)) for j, own in enumerate(self._exact) for i, v in own.items()]
        rows, columns, values = zip(*entries, strict=True)
        self.matrix = csr_array((values, (rows, columns)), shape=(len(self._exact),) * 2)

    @cached_property
    def dependencies(self) -> Floats:
        """(features, aliased): for each aliased term, 1 there, less its combination of others."""
        null_space = self._solution.null_space
        sizes = np.abs(null_space) * np.maximum(self._solution.spreads, 1)[:, None]
        matters = (sizes > self._solution.slack / 100) | (null_space == 1)
        null_space = np.where(matters, null_space, 0.0)
        raw = self.matrix @ null_space
        raw[np.abs(raw) <= 1e-9 * (abs(self.matrix) @ np.abs(null_space))] = 0
        pivots = raw[self._solution.aliased]
        units = self.matrix.diagonal()[self._solution.aliased]
        if not (np.isfinite(raw).all() and units.all()):  # the user's units are beyond floats
            return np.full(raw.shape, np.nan)
        normalised: Floats = raw @ (np.linalg.pinv(pivots / units[:, None]) / units)
        return normalised

    def from_raw(self) -> Floats:
        """The inverse of `matrix`, dense."""
        units = self.matrix.diagonal()
        inverse: Floats = solve_triangular(
            self.matrix.toarray() / units, np.eye(len(units)), check_finite=False
        )
        inverse /= units[:, None]
        return inverse

    def convert(self, shifted: Floats) -> Floats:
        return self._without_aliased(self.matrix @ shifted)

    def estimates(self, position: int) -> Floats:
        """As `convert`, in exact arithmetic: the sums that undo a shift cancel heavily."""
        solution = self._solution
        shifted = solution.coefficients[:, position]
        corrections = (
            np.zeros(len(shifted)) if solution.corrections is None else solution.corrections
        )
        totals = [Fraction(0)] * len(shifted)
        for combination, high, low in zip(self._exact, shifted, corrections, strict=True):
            for i, multiple in combination.items():
                totals[i] += multiple * (Fraction(high) + Fraction(low))
        return self._without_aliased(np.array([[_float(total)] for total in totals]))[:, 0]

    def _without_aliased(self, raw: Floats) -> Floats:
        if not self._solution.aliased:
            return raw
        return raw - self.dependencies @ raw[self._solution.aliased]


def _float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.nan
