"""Linear models fitted from a factor: what all of them share, and least squares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Mask, column_norms
from app.core.design import Design
from app.core.features import Basis, Feature, level_codes, plain
from app.core.formula.target import Target
from app.core.learning import Part
from app.core.model import Solution, breaks_dependency
from app.core.sample import Block
from app.core.shrinkage import Shrinkage
from app.core.solvers.least_squares import project
from app.core.survey import Frame

# How little of a column, relative to its length, may be left before it counts as a repeat.
# The first is R's. High powers of one input are nearly dependent by nature, so get more room.
ALIAS_TOLERANCE = 1e-7
POWER_TOLERANCE = 1e-11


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


class Leverage(NamedTuple):
    """A row x has leverage Σ (x·directions)² damping, for each of the K columns of `damping`.

    The first `n_free` directions are unpenalised. (x·levels)² is a row's share of each level.
    """

    directions: Floats
    damping: Floats
    n_free: int
    levels: Floats


@dataclass
class LinearFit:
    """`coefficients` (basis, K) and `guards` (basis, dependencies) are in the basis's terms."""

    problem: LinearProblem
    solution: Solution
    coefficients: Floats
    guards: Floats
    to_basis: Callable[[Floats], Floats]  # from coefficients of the design's own features
    penalty_scales: Floats | None = None  # s, where the penalty is on s times each coefficient
    find_leverage: Callable[[], Leverage] | None = None
    find_shrinkage: Callable[[], Shrinkage] | None = None
    converged: bool = True
    strengths: list[float] = field(default_factory=lambda: [0.0])

    @property
    def target(self) -> Target:
        return self.problem.target

    @cached_property
    def leverage(self) -> Leverage:
        """Only fits that are linear in the target have one."""
        assert self.find_leverage
        return self.find_leverage()

    def sse(self, factor: Floats) -> Floats | None:
        return None if self.problem.target.steps else self.fitted_sse(factor)

    def fitted_sse(self, factor: Floats) -> Floats:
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
            refused |= level_codes(category, basis.levels, block) < 0
        return refused

    def fitted(self, block: Block) -> Floats:
        fitted: Floats = np.dot(self.coefficients.T, self.problem.basis.matrix(block))
        return fitted

    def predict(self, block: Block) -> Floats:
        return self.problem.target.back_transform(self.fitted(block))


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
        rank = len(found.kept)
        solution = Solution.model_construct(
            frames=problem.frames,
            coefficients=found.coefficients,
            inverse_factor=found.inverse_factor if part.reported else None,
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
            to_basis=self._in_basis,
            find_leverage=lambda: Leverage(
                self._in_basis(found.inverse_factor),
                np.ones((rank, 1)),
                rank,
                np.zeros((factor.shape[1], 0)),
            ),
        )

    def _in_basis(self, matrix: Floats) -> Floats:
        spread = np.zeros((len(self.problem.basis.features), matrix.shape[1]))
        spread[self.problem.columns] = matrix
        return spread
