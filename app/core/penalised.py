"""Ridge, lasso and elastic net from a factor. Centres and scales come from that factor alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import log2
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from app.core.arrays import Floats, column_norms
from app.core.design import Design
from app.core.families import AUTO_PATH_LENGTH
from app.core.features import Feature, plain, scale_of
from app.core.learning import Part
from app.core.linear import Leverage, LinearFit, LinearProblem
from app.core.model import Solution
from app.core.shrinkage import Shrinkage, ridge_equivalents
from app.core.solvers.lasso import lasso_path, lasso_range
from app.core.solvers.least_squares import Projection, project
from app.core.solvers.ridge import RidgePath, decompose, ridge_path, ridge_range
from app.core.spec import Penalty
from app.core.survey import Frame

ROUNDING = 1e-13  # relative to a column's length, what counts as nothing


def supporting_features(design: Design) -> Iterator[Feature]:
    """What the basis must hold for a penalised design to be centred anew in each fold."""
    for feature in design.features:
        yield from (lower for lower, _, _ in feature.expansion())
        yield from (plain(power.variable.text) for power in feature.powers if power.centred)
        yield from (Feature(cell=(level,)) for level in feature.cell)


class Recentring:
    """Writes a design's features, about any centres, as combinations of the basis."""

    def __init__(self, problem: LinearProblem) -> None:
        features = problem.design.features
        centred = (p.variable.text for f in features for p in f.powers if p.centred)
        self.texts = list(dict.fromkeys(centred))
        self.columns = [problem.positions[plain(text)] for text in self.texts]
        place = {text: i for i, text in enumerate(self.texts)}
        expansions = [list(feature.expansion()) for feature in features]
        entries = [entry for expansion in expansions for entry in expansion]
        self._shape = (len(problem.basis.features), len(features))
        self._starts = np.cumsum([0, *map(len, expansions)])
        self._rows = np.array([problem.positions[lower] for lower, _, _ in entries])
        self._binomials = np.array([float(binomial) for _, binomial, _ in entries])
        moves = [(i, place[t], k) for i, (_, _, moved) in enumerate(entries) for t, k in moved]
        self._entry, self._variable, self._exponent = np.array(moves, int).reshape(-1, 3).T

    def matrix(self, centres: Floats) -> Any:
        """Sparse, (basis, features). `centres` are in the basis's shifted and scaled units."""
        values = self._binomials.copy()
        np.multiply.at(values, self._entry, (-centres[self._variable]) ** self._exponent)
        # A copy, because SciPy sorts the indices in place.
        return csc_array((values, self._rows, self._starts), shape=self._shape, copy=True)


@dataclass
class Reduced:
    """The penalised columns, scaled as the penalty sees them, once the free ones are fitted."""

    frames: dict[str, Frame]
    to_basis: Any
    free_fit: Projection
    free_slack: Floats
    spreads: Floats
    scales: Floats
    columns: Floats
    target: Floats


@dataclass
class Penalised:
    problem: LinearProblem
    penalty: Penalty
    strengths: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        free = np.array(self.problem.design.free, dtype=bool)
        self._free, self._penalised = np.flatnonzero(free), np.flatnonzero(~free)
        self._recentring = Recentring(self.problem)

    def useful_range(self, factor: Floats) -> tuple[float, float]:
        """The values of λ between which the fit changes."""
        reduced = self._reduce(factor)
        if self.penalty.kind == "ridge":
            return ridge_range(reduced.columns)
        low, high = lasso_range(reduced.columns, reduced.target, self._l1_ratio)
        return low / factor[0, 0] ** 2, high / factor[0, 0] ** 2

    def fit(self, part: Part) -> LinearFit:
        reduced = self._reduce(part.factor)
        free_fit, converged, ridge = reduced.free_fit, True, None
        if self.penalty.kind == "ridge":
            ridge = ridge_path(reduced.columns, reduced.target, self.strengths)
            scaled, df = ridge.coefficients, ridge.df
        else:
            strengths = part.factor[0, 0] ** 2 * self.strengths.clip(max=1e150)
            l1, l2 = strengths * self._l1_ratio, strengths * (1 - self._l1_ratio)
            path = lasso_path(reduced.columns, reduced.target, l1, l2, with_df=part.reported)
            scaled, df, converged = path.coefficients, path.df, path.converged
        coefficients = self._unscale(reduced, scaled)
        coefficients[self._free] += free_fit.coefficients[:, -1:]
        rank = len(free_fit.kept)
        solution = Solution.model_construct(
            frames=reduced.frames,
            coefficients=coefficients,
            null_space=self._from_free(free_fit.null_space),
            slack=reduced.free_slack,
            aliased=self._free[free_fit.aliased].tolist(),
            spreads=reduced.spreads,
            sse=column_norms(reduced.target[:, None] - reduced.columns @ scaled) ** 2,
            df=rank + df,
        )
        level_sizes = column_norms(part.factor @ self._levels)
        absent = 2 * self._levels[:, level_sizes == 0]
        guards = np.hstack([reduced.to_basis @ (solution.null_space / solution.slack), absent])
        fit = LinearFit(
            self.problem, solution, reduced.to_basis @ coefficients, guards, reduced.to_basis.dot
        )
        fit.penalty_scales = np.zeros(len(coefficients))
        fit.penalty_scales[self._penalised] = reduced.scales
        fit.converged, fit.strengths = converged, self.strengths.tolist()
        fit.find_shrinkage = partial(self._shrinkage, reduced, ridge, df)
        if ridge:
            fit.find_leverage = partial(self._leverage, reduced, ridge, level_sizes)
        return fit

    def _shrinkage(self, reduced: Reduced, ridge: RidgePath | None, df: Floats) -> Shrinkage:
        if ridge:
            values, directions, strengths = ridge.values, ridge.directions, self.strengths
        else:
            _, values, directions = decompose(reduced.columns)
            strengths = ridge_equivalents(values, df)
        return Shrinkage.model_construct(
            free=self._free.tolist(),
            penalised=self._penalised.tolist(),
            free_factor=reduced.free_fit.inverse_factor,
            explained=reduced.free_fit.coefficients[:, :-1],
            scales=reduced.scales,
            directions=directions,
            values=values,
            strengths=strengths,
        )

    def _leverage(self, reduced: Reduced, ridge: RidgePath, level_sizes: Floats) -> Leverage:
        free = self._from_free(reduced.free_fit.inverse_factor)
        directions = np.hstack([free, self._unscale(reduced, ridge.directions)])
        damping = np.vstack([np.ones((free.shape[1], len(self.strengths))), ridge.damping])
        levels = self._levels[:, level_sizes > 0] / level_sizes[level_sizes > 0]
        return Leverage(reduced.to_basis @ directions, damping, free.shape[1], levels)

    def _reduce(self, factor: Floats) -> Reduced:
        problem, recentring = self.problem, self._recentring
        shifts, units = np.reshape([problem.basis.frames[t] for t in recentring.texts], (-1, 2)).T
        centres = np.zeros(len(shifts))
        if self.penalty.standardize:
            centres = shifts + units * factor[0, recentring.columns] / factor[0, 0]
        moved = map(Frame, centres.tolist(), units.tolist())
        frames = problem.frames | dict(zip(recentring.texts, moved, strict=True))
        to_basis = recentring.matrix((centres - shifts) / units)
        columns = factor @ to_basis
        # Rounding error scales with the parts of a column, however much of them cancels.
        sizes = column_norms(factor) @ abs(to_basis)

        penalised, noise = columns[:, self._penalised], ROUNDING * sizes[self._penalised]
        root_weight = abs(factor[0, 0])
        spreads, scales = column_norms(columns[1:]) / root_weight, self._raw_scales
        if self.penalty.standardize:
            own = spreads[self._penalised]
            scales = np.where(own * root_weight > noise, own, scales)
        free, targets = columns[:, self._free], np.c_[penalised, factor @ problem.target_vector]
        # Raw columns can lie far from zero, so judge them by their length as the pass held them.
        lengths = column_norms(factor[:, problem.columns])
        thresholds = np.maximum(problem.tolerances * lengths, ROUNDING * sizes)
        free_fit = project(free, targets, thresholds[self._free])
        left = free_fit.residuals[:, :-1]
        left = np.where(column_norms(left) > noise, left / scales, 0.0)
        slack = problem.slack(self._free[free_fit.aliased].tolist(), sizes, factor)
        target = free_fit.residuals[:, -1]
        return Reduced(frames, to_basis, free_fit, slack, spreads, scales, left, target)

    def _unscale(self, reduced: Reduced, scaled: Floats) -> Floats:
        """Coefficients of all features, the free ones making up for the penalised ones."""
        own = scaled / reduced.scales[:, None]
        coefficients = self._from_free(-reduced.free_fit.coefficients[:, :-1] @ own)
        coefficients[self._penalised] = own
        return coefficients

    def _from_free(self, matrix: Floats) -> Floats:
        spread = np.zeros((len(self.problem.design.features), matrix.shape[1]))
        spread[self._free] = matrix
        return spread

    @property
    def _l1_ratio(self) -> float:
        return 1.0 if self.penalty.kind == "lasso" else self.penalty.l1_ratio

    @cached_property
    def _raw_scales(self) -> Floats:
        """Dividing by these undoes the basis's scaling, and gives the user's own units."""
        features, frames = self.problem.design.features, self.problem.basis.frames
        powers = (features[i].powers for i in self._penalised)
        logs = [sum(p.exponent * log2(scale_of(p, frames)) for p in own) for own in powers]
        scales: Floats = np.exp2(-np.clip(logs, -450, 450))
        return scales

    @cached_property
    def _levels(self) -> Floats:
        """Picks each level's indicator out of the basis."""
        levels = dict.fromkeys(level for f in self.problem.design.features for level in f.cell)
        picker = np.zeros((len(self.problem.basis.features), len(levels)))
        picker[[self.problem.positions[Feature(cell=(v,))] for v in levels], range(len(levels))] = 1
        return picker


def auto_path(learners: list[Penalised], factor: Floats) -> Floats:
    """One grid of λ, strongest first, that covers every learner's useful range."""
    ranges = [learner.useful_range(factor) for learner in learners] or [(1e-3, 1e3)]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    return np.geomspace(min(high, 1e300), min(max(low, 1e-300), 1e300), AUTO_PATH_LENGTH)
