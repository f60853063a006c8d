"""A fitted model as plain, versioned data. It predicts without its dataset."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Mask, StoredFloats
from app.core.features import Basis, Feature
from app.core.formula.grammar import expression
from app.core.formula.target import Target, read_target
from app.core.spec import Weights
from app.core.survey import Frame, Levels
from app.core.table import Column, ColumnSummary, ColumnType, Table


class Input(BaseModel):
    """A column that the model reads, with its range over the rows that the model saw."""

    name: str
    type: ColumnType
    low: float | None = None
    high: float | None = None
    typical: float | None = None
    compared_with: list[str] = []  # for text: what expressions test it against

    def blank(self, n_rows: int) -> Column:
        """This column, with every value missing."""
        values = np.full(n_rows, -1 if self.type == "category" else np.nan)
        return Column(ColumnSummary(name=self.name, type=self.type), values)


class Solution(BaseModel):
    """K candidates fitted to one set of rows, on p features of rank r, evaluated in `frames`.

    `coefficients` is (p, K); refinement adds digits beyond a float in `corrections`.
    `inverse_factor` (p, r) times its transpose is (XᵀWX)⁻¹; a penalised fit has none.
    `null_space` (p, aliased) holds the dependencies among features, and `slack` how far a row
    may stray from each. `spreads` are the features' SDs, `sse` is on the fitted scale, and `df`
    counts effective parameters.
    """

    frames: dict[str, Frame]
    coefficients: StoredFloats
    corrections: StoredFloats | None = None
    inverse_factor: StoredFloats | None = None
    null_space: StoredFloats
    slack: StoredFloats
    aliased: list[int]
    spreads: StoredFloats
    sse: StoredFloats
    df: StoredFloats


class LinearModel(BaseModel):
    """The candidates of one formula along its λ path.

    `scored` is the fit that the test rows judged, if `final` has since seen them too.
    `log_density` is what weights and a transformed target add to the log-likelihood.
    """

    version: Literal[1] = 1
    target: str
    target_columns: list[str]
    inputs: list[Input]
    weights: Weights | None
    weight_inputs: list[Input]
    levels: dict[str, Levels]
    features: list[Feature]
    names: list[str]
    written_order: list[int]
    strengths: list[float]  # λ for each candidate
    n: float
    total_weight: float
    log_density: float | None
    final: Solution
    scored: Solution | None

    @cached_property
    def transform(self) -> Target:
        blank = Column(ColumnSummary(name="", type="number"), np.zeros(0))
        return read_target(
            expression(self.target), Table(0, dict.fromkeys(self.target_columns, blank))
        )

    def basis(self, solution: Solution) -> Basis:
        """The same object each time, so that a block evaluates it once."""
        return self._bases[solution is self.scored]

    @cached_property
    def _bases(self) -> list[Basis]:
        solutions = self.final, self.scored or self.final
        return [Basis(self.features, solution.frames, self.levels) for solution in solutions]


def breaks_dependency(matrix: Floats, scaled_null_space: Floats) -> Mask:
    """The rows, columns of `matrix`, whose prediction the training rows do not determine."""
    if not scaled_null_space.shape[1]:
        return np.zeros(matrix.shape[1], dtype=bool)
    allowed = np.abs(matrix[scaled_null_space.any(axis=1)]).max(axis=0).clip(min=1)
    broken: Mask = np.abs(scaled_null_space.T @ matrix).max(axis=0) > allowed
    return broken
