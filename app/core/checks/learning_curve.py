"""Train and held-out loss against the number of rows: would more data help?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, finite
from app.core.checks.subject import Subject
from app.core.factor import merge
from app.core.first_pass import group_factors
from app.core.learning import Fit, Part, squared_errors
from app.core.lineup import Lineup
from app.core.notes import Note
from app.core.sample import Passes, Sample
from app.core.scoring import MOST_REFUSED
from app.core.spec import ExactSolver
from app.core.splits import UNUSED, Split

FOLDS = 5
SIZES = 8
ALL_FOLDS_CELLS = 400_000  # beyond this, one fold is steady enough
SHUFFLED_ROWS = 1_000  # below this, several shuffles are averaged
LEVELLED = 0.05


class CurvePoint(BaseModel):
    """RMSE in the response's units. `held_out` is null if so few rows cannot predict the rest."""

    rows: int
    train: float | None
    held_out: float | None


class LearningCurve(BaseModel):
    points: list[CurvePoint]
    notes: list[Note]


@dataclass
class CurveMaker:
    """`subject` must be planned with folds. Test rows take no part."""

    subject: Subject
    passes: Passes

    def __post_init__(self) -> None:
        split, width = self.subject.plan.split, len(self.subject.model.names)
        self._rows = np.flatnonzero((split.group >= 0) & (split.group < split.n_training))
        folds, self._n_folds = split.group[self._rows] % FOLDS, min(split.n_training, FOLDS)
        self._n_trials = self._n_folds
        if split.scheme == "forward":
            folds = split.n_training - 1 - split.group[self._rows]  # the latest block is held out
        if split.scheme == "forward" or max(len(folds), width**2) * width > ALL_FOLDS_CELLS:
            folds, self._n_folds, self._n_trials = np.minimum(folds, 1), 2, 1
        self._folds = folds.astype(np.int16)
        most = np.count_nonzero(folds)
        size = self.subject.candidate.n_parameters or 0
        least = min(max(2 * size, 4, most / 200), max(most / 2, size + 1), most)
        self._shares = np.geomspace(least / most, 1, min(SIZES, int(most - least) + 1))
        self._shares[-1] = 1

    @np.errstate(all="ignore")
    def curve(self) -> LearningCurve:
        is_cheap = len(self._rows) < SHUFFLED_ROWS and not self.subject.family.program
        is_cheap &= len(self.subject.model.names) <= 50
        trials = np.array([own for seed in range(1 + 4 * is_cheap) for own in self._trials(seed)])
        rows, *sums = trials.transpose(2, 0, 1)
        sse, weight, held_sse, held_weight, offered = np.nansum(sums, axis=1)
        held = np.where(held_weight < (1 - MOST_REFUSED) * offered, np.nan, held_sse / held_weight)
        by_size = zip(rows.mean(axis=0), np.sqrt(sse / weight), np.sqrt(held), strict=True)
        points = {
            round(n): CurvePoint(rows=round(n), train=finite(train), held_out=finite(held_out))
            for n, train, held_out in by_size
        }
        return LearningCurve(points=list(points.values()), notes=self._notes([*points.values()]))

    def _trials(self, seed: int) -> Iterator[list[list[float]]]:
        """For each fold and size: rows, training SSE and weight, held-out SSE and two weights."""
        count, plan = len(self._shares), self.subject.plan
        order = (np.random.default_rng(seed).permutation(len(self._rows)) + 0.5) / len(self._rows)
        group = np.full_like(plan.split.group, UNUSED)
        group[self._rows] = self._folds * count + np.searchsorted(self._shares, order)
        split = Split(group, self._n_folds * count, "folds", has_test=False, refit_on_all=False)
        sample, family = replace(plan.sample, group=group), self.subject.family
        families = [replace(family, solver=ExactSolver())]
        plan = replace(plan, sample=sample, split=split, families=families, unfit={})
        lineup = Lineup(plan, self.passes)
        factors = group_factors(sample, lineup.basis, split.training, self.passes)
        sizes = np.bincount(group[self._rows], minlength=split.n_training)

        def part(groups: list[int]) -> Part:
            return Part(groups, merge(*(factors[own] for own in groups)))

        everything, learner = part(list(factors)), lineup.entries[0].learner
        lineup.settle_paths(everything.factor)
        if family.program:
            learner.fit(everything)  # finds the optimum that the smaller fits start from
        for fold in range(self._n_trials):
            held, figures = part([own for own in factors if own // count == fold]), []
            for size in range(count):
                groups = [own for own in factors if own // count != fold and own % count <= size]
                if not groups:
                    figures.append([0, *[np.nan] * 5])
                    continue
                fit = learner.fit(training := part(groups))
                errors = [*self._errors(fit, sample, training), *self._errors(fit, sample, held)]
                figures.append([sizes[groups].sum(), *errors, held.factor[0, 0] ** 2])
            yield figures

    def _errors(self, fit: Fit, sample: Sample, part: Part) -> Floats:
        """The SSE and the weight of the rows that can be predicted."""
        if (sse := fit.sse(part.factor)) is not None and not fit.may_refuse(part.factor):
            return np.array([sse[0], part.factor[0, 0] ** 2])
        totals, response = np.zeros(2), self.subject.model.transform.response
        for block in sample.blocks(part.groups, len(self.subject.model.names)):
            squares = squared_errors(fit.predict(block), block.values(response))[0]
            known = np.isfinite(squares) & ~fit.refuses(block)
            totals += block.total(np.array([np.where(known, squares, 0), known]))
        return totals

    def _notes(self, points: list[CurvePoint]) -> list[Note]:
        notes, last = [], points[-1]
        if last.train is not None and last.held_out is not None and self.subject.sigma > 0:
            # The two curves close in on a level about midway between them.
            room = (last.held_out - last.train) / (2 * last.held_out)
            if room < LEVELLED:
                message = (
                    "The two losses have met, so more rows alone would hardly help this model."
                )
                notes.append(Note(code="enough_rows", message=message))
            elif self.subject.plan.split.scheme != "forward":
                message = (
                    f"Held-out loss is still above training loss, so more rows could cut it by "
                    f"roughly {room:.0%}; a simpler model may do so too."
                )
                notes.append(Note(code="more_rows_help", message=message))
        if self.subject.model.solvers:
            message = "Each size is fitted exactly, and not by the candidate's solver."
            notes.append(Note(code="fitted_exactly", message=message))
        return notes
