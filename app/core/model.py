"""A fitted model as plain, versioned data. It predicts without its dataset."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from app.core.arrays import Floats, Mask, StoredFloats, column_norms, components
from app.core.equations.curve import Curve
from app.core.equations.program import Program
from app.core.features import Basis, Feature
from app.core.formula.grammar import expression
from app.core.formula.target import Target, read_target
from app.core.formula.tree import quote
from app.core.results import SolverReport
from app.core.sample import Block
from app.core.shrinkage import Shrinkage
from app.core.spec import Weights
from app.core.survey import Frame, Levels
from app.core.table import Column, ColumnSummary, ColumnType, Table


class Input(BaseModel):
    """A column that the model reads, with its range over the rows that the model saw."""

    name: str
    type: ColumnType
    place: int | None = None  # among the dataset's columns
    low: float | None = None
    high: float | None = None
    compared_with: list[str] = []  # for text: what expressions test it against

    def blank(self, n_rows: int) -> Column:
        """This column, with every value missing."""
        values = np.full(n_rows, -1 if self.type == "category" else np.nan)
        return Column(ColumnSummary(name=self.name, type=self.type), values)


class Sandwich(BaseModel):
    """`factor` times its transpose is a robust covariance, with `df` degrees of freedom.

    It leaves out the directions in `unmeasured`, each of which one row settles alone.
    """

    factor: StoredFloats
    unmeasured: StoredFloats
    df: float


class Envelope(BaseModel):
    """A row is far from those fitted if its reach, under a ridge of `strength`, is over `most`."""

    most: float
    strength: float


class Solution(BaseModel):
    """K candidates fitted to one set of rows, on p features of rank r, evaluated in `frames`.

    `coefficients` is (p, K); refinement adds digits beyond a float in `corrections`.
    `inverse_factor` (p, r) times its transpose is (XᵀWX)⁻¹; a penalised fit has `shrinkage`.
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
    undetermined: list[int] = []  # parameters of an equation that the data cannot tell apart
    fixed: list[int] = []
    stated: StoredFloats | None = None  # where a watched solver ended, in the user's units
    spreads: StoredFloats
    sse: StoredFloats
    df: StoredFloats
    shrinkage: Shrinkage | None = None
    sandwich: Sandwich | None = None
    envelope: Envelope | None = None

    def reach(self, slopes: Floats, position: int) -> Floats | None:
        """The variance of each row's fitted value, over σ². Times its weight, it is leverage."""
        strength = self.shrinkage.strengths[position] if self.shrinkage else 0.0
        return self.reach_under(slopes, strength)

    def reach_under(self, slopes: Floats, strength: float) -> Floats | None:
        if self.shrinkage:
            return self.shrinkage.reach(slopes, strength)
        if self.inverse_factor is None:
            return None
        return column_norms(components(self.inverse_factor, slopes)) ** 2


class Model(BaseModel):
    """The candidates of one formula along its λ path.

    `scored` is the fit that the test rows judged, if `final` has since seen them too.
    `log_density` is what weights and a transformed target add to the log-likelihood.
    `held_out_mse` has each penalised candidate's out-of-fold error, on the fitted scale.
    """

    version: Literal[1] = 1
    target: str
    target_columns: list[str]
    inputs: list[Input]
    weights: Weights | None
    weight_inputs: list[Input]
    levels: dict[str, Levels]
    names: list[str]
    written_order: list[int]
    strengths: list[float]  # λ for each candidate
    n: float
    total_weight: float
    log_density: float | None
    final: Solution
    scored: Solution | None
    solvers: list[SolverReport] = []  # for each candidate, if its solver was watched
    held_out_mse: list[float | None] = []

    def is_category(self, own: Input) -> bool:
        return own.type == "category" or quote(own.name) in self.levels

    @cached_property
    def transform(self) -> Target:
        blank = Column(ColumnSummary(name="", type="number"), np.zeros(0))
        return read_target(
            expression(self.target), Table(0, dict.fromkeys(self.target_columns, blank))
        )


class LinearModel(Model):
    kind: Literal["linear"] = "linear"
    features: list[Feature]

    @property
    def transforms(self) -> list[str]:
        """The expressions that must have a value for a row to be predicted."""
        return list({power.variable.text: None for f in self.features for power in f.powers})

    def values(self, solution: Solution, coefficients: Floats, block: Block) -> Floats:
        """On the fitted scale: (K, rows), for `coefficients` of shape (p, K)."""
        # Adding term by term, unlike BLAS, gives a row the same last digit alone and in any batch.
        total = np.zeros((coefficients.shape[1], block.size))
        for own, values in zip(coefficients, self.slopes(solution, block), strict=True):
            total += own[:, None] * values
        return total

    def slopes(self, solution: Solution, block: Block) -> Floats:
        """(p, rows): the derivative of each row's value by each coefficient."""
        return self._bases[solution is self.scored].matrix(block)

    def linearise(self, position: int, block: Block) -> tuple[Floats, Floats]:
        """The final fit's slopes and values, quickly: the last digit may depend on the block."""
        slopes = self.slopes(self.final, block)
        return slopes, np.dot(self.final.coefficients[:, position], slopes)

    def undetermined_rows(self, solution: Solution, block: Block) -> Mask:
        if not solution.null_space.size:
            return np.zeros(block.size, dtype=bool)
        return breaks_dependency(self.slopes(solution, block), solution.null_space / solution.slack)

    @cached_property
    def _bases(self) -> list[Basis]:
        """The same objects each time, so that a block evaluates each once."""
        final = Basis(self.features, self.final.frames, self.levels)
        if not self.scored or self.scored.frames == self.final.frames:
            return [final, final]
        return [final, Basis(self.features, self.scored.frames, self.levels)]


class EquationModel(Model):
    """Offers what `LinearModel` does. `text` is the equation's right side."""

    kind: Literal["equation"] = "equation"
    text: str

    @cached_property
    def curve(self) -> Curve:
        return Curve(Program(self.text, [own.name for own in self.inputs]), self.levels)

    @property
    def transforms(self) -> list[str]:
        return []

    def values(self, solution: Solution, coefficients: Floats, block: Block) -> Floats:
        return self.curve.values(coefficients.T, self.curve.read(block))

    def slopes(self, solution: Solution, block: Block) -> Floats:
        return self.curve.slopes(solution.coefficients[:, 0], block)

    def linearise(self, position: int, block: Block) -> tuple[Floats, Floats]:
        thetas = self.final.coefficients.T
        found = self.curve.linearise(thetas, self.curve.read(block), range(len(self.names)))[0]
        return found[:-1], found[-1]

    def undetermined_rows(self, solution: Solution, block: Block) -> Mask:
        if not solution.null_space.size:
            return np.zeros(block.size, dtype=bool)
        return strays(self.slopes(solution, block), solution.null_space / solution.slack)


AnyModel = Annotated[LinearModel | EquationModel, Field(discriminator="kind")]
STORED_MODEL = TypeAdapter[AnyModel](AnyModel)


def strays(slopes: Floats, scaled_null_space: Floats, allowed: Floats | float = 1) -> Mask:
    """The rows, columns of `slopes`, whose prediction the training rows do not determine."""
    broken: Mask = np.abs(scaled_null_space.T @ slopes).max(axis=0, initial=0) > allowed
    return broken


def breaks_dependency(matrix: Floats, scaled_null_space: Floats) -> Mask:
    """As `strays`, with more room for a row whose features are large, as its rounding is."""
    involved = np.abs(matrix[scaled_null_space.any(axis=1)])
    return strays(matrix, scaled_null_space, involved.max(axis=0, initial=1))
