"""An equation as something that can be fitted and scored."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats, Integers, Mask, lengths
from app.core.equations.curve import Curve, Points
from app.core.equations.descent import RANK_TOLERANCE, Descender, Descent, Objective, is_extreme
from app.core.equations.origins import Recentred, far_origin, growths
from app.core.equations.starts import StartFinder
from app.core.families import Family
from app.core.formula.target import Target
from app.core.learning import NO_ROWS, Part
from app.core.model import Solution, strays
from app.core.sample import Block, Passes, Sample
from app.core.survey import Frame

SEARCH_ROWS = 500
CHECKED_ROWS = 100_000
OUTLYING = 8  # times the median error, which is over five standard deviations
SAME_FIT = 1e-6  # of the target's length; a very fast wave is evaluated to few digits
ROUGH_ROWS = 8_000  # a larger part is fitted on this many rows first


@dataclass
class EquationFit:
    curve: Curve
    target: Target
    solution: Solution
    converged: bool
    evaluations: int
    strengths: list[float] = field(default_factory=lambda: [0.0])

    def sse(self, factor: Floats) -> Floats | None:
        return None

    def fitted_sse(self, factor: Floats) -> Floats:
        return np.full(1, np.nan)

    def may_refuse(self, factor: Floats) -> bool:
        return bool(self.solution.null_space.size) or any(
            by for _, by in self.curve.program.parameters
        )

    def refuses(self, block: Block) -> Mask:
        slopes = self.curve.slopes(self.solution.coefficients[:, 0], block)
        refused = strays(slopes, self.solution.null_space / self.solution.slack)
        for codes in self.curve.read(block).codes.values():
            refused |= codes < 0
        return refused

    def predict(self, block: Block) -> Floats:
        values = self.curve.values(self.solution.coefficients.T, self.curve.read(block))
        return self.target.back_transform(values)


class EquationLearner:
    """The first fit, to all training rows, finds the basin. Later ones descend from its optimum."""

    def __init__(
        self, family: Family, curve: Curve, sample: Sample, frame: Frame, passes: Passes
    ) -> None:
        self.curve, self.target, self._family = curve, family.target, family
        self._sample, self._frame, self._passes = sample, frame, passes
        self._columns = family.inputs + family.target_columns
        p = len(curve.names)
        self.start, low, high = np.full(p, np.nan), np.full(p, -np.inf), np.full(p, np.inf)
        # A name with its level overrules the bare name, whichever comes first.
        for name in sorted(family.start, key=len):
            self.start[curve.slots(name)] = family.start[name]
        for name in sorted(family.bounds, key=len):
            least, most = family.bounds[name]
            low[curve.slots(name)] = -np.inf if least is None else least
            high[curve.slots(name)] = np.inf if most is None else most
        self.bounds, self.free = (low, high), low < high
        self.start = np.where(self.free, self.start, low).clip(low, high)
        # A watched solver has the start to itself, and is measured against the best optimum.
        is_watched = family.solver.method != "exact"
        self._start = np.where(self.free, np.nan, self.start) if is_watched else self.start
        self._optimum: Floats | None = None
        self._nearby: tuple[Recentred, EquationLearner] | None = None

    @property
    def is_linear(self) -> bool:
        everything = range(len(self.curve.program.parameters))
        return len(self.curve.program.linear_parameters(everything)) == len(everything)

    def objective(self, groups: Collection[int], sample: Sample | None = None) -> Objective:
        return Objective(self.curve, self.target.text, sample or self._sample, groups, self._passes)

    def fit(self, part: Part) -> EquationFit:
        weight = abs(part.factor[0, 0])
        whole = self._descender(self.objective(part.groups), weight)
        if self._optimum is None:
            must_search = np.isnan(self._start).any()
            rows = self._sample.some_rows(part.groups, SEARCH_ROWS) if must_search else NO_ROWS
            self._nearby = self._recentred(rows)
            if (found := self._from_nearby(part, whole)) is None:
                found, self._nearby = self._first(part, rows, whole, weight), None
            self._optimum = found.theta
        else:
            found = self._from_nearby(part, whole) or whole.from_near(self._optimum)
        solution = self._solution(found, weight)
        return EquationFit(
            self.curve, self.target, solution, found.converged, whole.objective.evaluations
        )

    def _recentred(self, rows: Integers) -> "tuple[Recentred, EquationLearner] | None":
        """The same fit with far-off inputs measured from nearby, if that would be the same fit."""
        # A start or a bound on a scale is in the units of the equation as written.
        is_open = np.isnan(self._start) & np.isin(self.bounds, [-np.inf, 0, np.inf]).all(axis=0)
        found = [g for g in growths(self.curve.program) if is_open[self.curve.slots(g.scale)].all()]
        if not found:
            return None
        columns = self._sample.table.columns
        ends = {g.column.name: far_origin(columns[g.column.name].read(rows)) for g in found}
        origins = {name: origin for name, origin in ends.items() if origin}
        if not origins:
            return None
        recentred = Recentred(self.curve, [g for g in found if g.column.name in origins], origins)
        return recentred, EquationLearner(
            self._family, recentred.nearby, self._sample, self._frame, self._passes
        )

    def _from_nearby(self, part: Part, whole: Descender) -> Descent | None:
        """None if there is no such fit, or if floats cannot hold its optimum as written."""
        if self._nearby is None:
            return None
        recentred, learner = self._nearby
        near = learner.fit(part)
        whole.objective.evaluations += near.evaluations
        theta = near.solution.coefficients[:, 0]
        written = recentred.as_written(theta)
        if is_extreme(written) or ((written == 0) & (theta != 0)).any():
            return None
        found = whole.from_near(written)
        return found if found.sse < np.inf else None

    def _descender(self, objective: Objective, root_weight: float) -> Descender:
        size = root_weight * (abs(self._frame.shift) + self._frame.scale / 4)
        n = objective.sample.table.n_rows
        # With many rows, a ten-thousandth of a standard error saves a pass and changes nothing.
        precision = 1e-4 / n**0.5 if n > ROUGH_ROWS else 1e-12
        return Descender(objective, self.free, self.bounds, size, precision)

    def _first(self, part: Part, rows: Integers, whole: Descender, root_weight: float) -> Descent:
        """`rows` are those to search for a start on, if one is needed."""
        n = self._sample.count(part.groups)
        rough = whole
        if n > 2 * ROUGH_ROWS:
            some = self.objective(
                range(1), self._sample.subsample(part.groups, ROUGH_ROWS, self._columns)
            )
            rough = self._descender(some, root_weight * (ROUGH_ROWS / n) ** 0.5)
        if not np.isnan(self._start).any():
            found = (rough.from_near if self.is_linear else rough.from_far)(self._start)
        else:
            found = self._searched(rows, rough)
            if found.sse < np.inf and len(missed := self._badly_missed(part, found.theta)):
                # A narrow peak can fall between sampled rows, so search again with those rows in.
                rows = np.r_[missed, np.setdiff1d(rows, missed)]
                again = self._searched(rows, whole, worst_first=True)
                return min(again, whole.from_near(found.theta), key=lambda own: own.sse)
        return found if rough is whole else whole.from_near(found.theta)

    def _searched(self, rows: Integers, descender: Descender, worst_first: bool = False) -> Descent:
        unknown, fixed = np.isnan(self._start), np.nan_to_num(self._start)
        points = self._points(rows)
        finder = StartFinder(self.curve, points, fixed, unknown, self.bounds, worst_first)
        if not len(leaders := finder.leaders()):
            return descender.at(self._start)
        if not unknown[self.free].all():  # part of the start was given, so it is not swapped
            return descender.from_far(leaders[0])
        found = min(map(descender.from_near, leaders), key=lambda own: own.sse)
        for _ in range(len(unknown)):  # one wave at a time
            if (theta := finder.slower(found.theta)) is None:
                break
            slower = descender.from_near(theta)
            if slower.sse**0.5 > found.sse**0.5 + SAME_FIT * descender.size:
                break
            found = slower
        preferred = finder.preferred(found.theta)
        return found if preferred is None else descender.from_near(preferred)

    def _badly_missed(self, part: Part, theta: Floats) -> Integers:
        """The rows furthest from the curve, worst first, if any is further than noise would be."""
        if self._sample.count(part.groups) <= SEARCH_ROWS:
            return NO_ROWS
        rows = self._sample.some_rows(part.groups, CHECKED_ROWS)
        points = self._points(rows)
        errors = np.abs(points.weighted(self.curve.values(theta[None], points)[0] - points.target))
        if not errors.max() > OUTLYING * np.median(errors):
            return NO_ROWS
        return rows[np.argsort(-errors)[: SEARCH_ROWS // 5]]

    def _points(self, rows: Integers) -> Points:
        return self.curve.read(self._sample.block_of(rows), self.target.text)

    def _solution(self, found: Descent, root_weight: float) -> Solution:
        p, slots = len(self.free), np.flatnonzero(self.free)
        failed = found.sse == np.inf
        jacobian = np.eye(len(slots)) if failed else found.factor[:, :-1]
        norms = np.where(lengths(jacobian) > 0, lengths(jacobian), 1.0)
        _, values, right = np.linalg.svd(jacobian / norms, full_matrices=False)
        firm = values > RANK_TOLERANCE * values.max(initial=0)
        directions = np.zeros((p, len(slots)))
        directions[slots] = right.T / norms[:, None]
        loose = np.abs(right[~firm]).max(axis=0, initial=0) > 1e-6
        # A level with no rows has a zero column, and then any row of it strays.
        is_blank = (np.abs(right[~firm]) @ (lengths(jacobian) == 0)) > 0.5
        return Solution.model_construct(
            frames={self.target.text: self._frame},
            coefficients=np.where(failed, np.nan, found.theta)[:, None],
            inverse_factor=directions[:, firm] / values[firm],
            null_space=directions[:, ~firm],
            slack=np.where(is_blank, 1e-9 * self._frame.scale, 1e-4 / root_weight),
            aliased=[],
            undetermined=slots[loose].tolist(),
            fixed=np.flatnonzero(~self.free).tolist(),
            spreads=np.zeros(p),
            sse=np.array([found.sse]),
            df=np.array([float(firm.sum())]),
        )
