"""Linear models fitted from a factor: what all of them share, and least squares."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Mask, column_norms
from app.core.design import Design
from app.core.features import Basis, Feature, plain
from app.core.formula.target import Target
from app.core.model import Solution, breaks_dependency
from app.core.sample import Block
from app.core.scoring import Part
from app.core.solvers.least_squares import project
from app.core.survey import Frame

# How little of a column, relative to its length, may be left before it counts as a repeat.
# The first is R's. High powers of one input are nearly dependent by nature, so get more room.
ALIAS_TOLERANCE = 1e-7
POWER_TOLERANCE = 1e-11
LEVERAGE_ONE = 1 - 1e-9


@dataclass
class LinearProblem:
    """A design and a target, within the basis that the pass was made on."""

    design: Design
    target: Target
    basis: Basis
    positions: dict[Feature, int]  # of each feature in the basis
    weighted: bool

    @cached_property
    def columns(self) -> list[int]:
        return [self.positions[feature] for feature in self.design.features]

    @cached_property
    def target_vector(self) -> Floats:
        """The target as a combination of the basis."""
        vector = np.zeros(len(self.basis.features))
        vector[[0, self.positions[plain(self.target.text)]]] = self.frames[self.target.text]
        return vector

    @cached_property
    def frames(self) -> dict[str, Frame]:
        powers = (power for feature in self.design.features for power in feature.powers)
        texts = [self.target.text, *(power.variable.text for power in powers)]
        return {text: self.basis.frames[text] for text in texts}

    @cached_property
    def tolerances(self) -> Floats:
        curved = [any(p.exponent > 1 for p in f.powers) for f in self.design.features]
        return np.where(curved, POWER_TOLERANCE, ALIAS_TOLERANCE)

    @cached_property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(name for f in self.design.features for name, _ in f.cell))

    @cached_property
    def has_unseen_levels(self) -> bool:
        return not all(self.basis.levels[name].complete for name in self.categories)

    def slack(self, aliased: list[int], norms: Floats, factor: Floats) -> Floats:
        """How far one row may stray from each dependency: ten times what aliasing lets pass."""
        typical = norms[aliased] / abs(factor[0, 0])
        return 10 * self.tolerances[aliased] * np.where(typical > 0, typical, 1.0)


@dataclass
class LinearFit:
    """`coefficients` (basis, K) and `guards` (basis, dependencies) are in the basis's terms.

    A row x has leverage Σ (x·directions)² damping, for each of the K columns of `damping`. The
    first `n_free` directions are unpenalised, and `lone` (basis, levels) finds a level's only row.
    """

    problem: LinearProblem
    solution: Solution
    coefficients: Floats
    guards: Floats
    directions: Floats | None = None
    damping: Floats | None = None
    n_free: int = 0
    lone: Floats | None = None
    converged: bool = True
    strengths: list[float] = field(default_factory=lambda: [0.0])

    def sse(self, factor: Floats) -> Floats | None:
        if self.problem.target.steps:
            return None
        errors = self.coefficients - self.problem.target_vector[:, None]
        return column_norms(factor @ errors) ** 2

    def may_refuse(self, factor: Floats) -> bool:
        if self.problem.has_unseen_levels:
            return True
        # A light row could hide in a weighted factor, so there the rows always decide.
        return bool(self.guards.size) and (
            self.problem.weighted or bool(column_norms(factor @ self.guards).max() > 0.5)
        )

    def refuses(self, block: Block) -> Mask:
        basis = self.problem.basis
        refused = breaks_dependency(basis.matrix(block), self.guards)
        for category in self.problem.categories:
            refused |= basis.codes(category, block) < 0
        return refused

    def predict(self, block: Block) -> Floats:
        fitted = np.dot(self.coefficients.T, self.problem.basis.matrix(block))
        return self.problem.target.back_transform(fitted)

    def predict_left_out(self, block: Block, mass: Floats) -> tuple[Floats, Mask]:
        """The error with a row left out is its residual over 1 - h, where h is its leverage."""
        assert self.directions is not None and self.damping is not None
        matrix = self.problem.basis.matrix(block)
        reach = np.dot(self.directions.T, matrix) ** 2 * mass
        refused = reach[: self.n_free].sum(axis=0) > LEVERAGE_ONE
        if self.lone is not None and self.lone.size:
            refused |= ((self.lone.T @ matrix) ** 2).max(axis=0) * mass > LEVERAGE_ONE
        actual = block.values(self.problem.target.text)
        remaining = 1 - np.dot(self.damping.T, reach)
        remaining[remaining < 1e-11] = np.nan
        errors = (actual - np.dot(self.coefficients.T, matrix)) / remaining
        return self.problem.target.back_transform(actual - errors), refused


@dataclass
class LeastSquares:
    problem: LinearProblem

    def fit(self, part: Part) -> LinearFit:
        problem, factor = self.problem, part.factor
        columns = factor[:, problem.columns]
        norms = column_norms(columns)
        found = project(
            columns, factor @ problem.target_vector[:, None], problem.tolerances * norms
        )
        rank = found.inverse_factor.shape[1]
        solution = Solution.model_construct(
            frames=problem.frames,
            coefficients=found.coefficients,
            inverse_factor=found.inverse_factor,
            null_space=found.null_space,
            slack=problem.slack(found.aliased, norms, factor),
            aliased=found.aliased,
            spreads=column_norms(columns[1:]) / abs(factor[0, 0]),
            sse=column_norms(found.residuals) ** 2,
            df=np.array([float(rank)]),
        )
        return LinearFit(
            problem,
            solution,
            coefficients=self._in_basis(found.coefficients),
            guards=self._in_basis(found.null_space / solution.slack),
            directions=self._in_basis(found.inverse_factor),
            damping=np.ones((rank, 1)),
            n_free=rank,
        )

    def _in_basis(self, matrix: Floats) -> Floats:
        spread = np.zeros((len(self.problem.basis.features), matrix.shape[1]))
        spread[self.problem.columns] = matrix
        return spread
