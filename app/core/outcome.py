"""Gather a run's scores and models into what is stored and reported."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.core import inference
from app.core.arrays import finite
from app.core.equations.learner import EquationFit
from app.core.families import YARDSTICK, Family
from app.core.lineup import Lineup
from app.core.model import AnyModel, LinearModel
from app.core.notes import Note
from app.core.plan import Plan
from app.core.results import (
    Candidate,
    RowCounts,
    ShownRows,
    SolverSummary,
    Stop,
    Summary,
    whole_if_possible,
)
from app.core.scoring import Scorer
from app.core.selection import choose
from app.core.verdict import verdict
from app.core.watch.solved import AnyFit

SHOWN_ROWS = 2_000  # of the training rows, and again of the test rows

NOT_CONVERGED = Note(
    code="not_converged",
    message="The fit did not converge, so it may not be the optimum; try another `start` or "
    "none, more steps, or an input measured from nearby, such as `year - 2000`.",
)
DIVERGED = Note(code="diverged", message="The solver diverged; lower its `learning_rate`.")
NOT_FINITE = Note(
    code="score_not_finite", message="Some predictions are not finite numbers, so a score is null."
)
CONSTANT_TARGET = Note(
    code="constant_target", message="The target does not vary over some scored rows, so r2 is null."
)


@dataclass
class Outcome:
    """`places` gives each fitted candidate its model, and its position along that model's path."""

    summary: Summary
    candidates: list[Candidate]
    models: dict[int, AnyModel]
    places: dict[int, tuple[int, int]]
    shown_rows: ShownRows


class Recorder:
    """`paths` has the values of λ for each penalised item of the spec."""

    def __init__(
        self, plan: Plan, lineup: Lineup, paths: dict[int, list[float]], scorer: Scorer
    ) -> None:
        self._plan, self._lineup, self._scorer = plan, lineup, scorer
        self._sticks = scorer.score()
        self._models: dict[int, AnyModel] = {}
        self._places: dict[int, tuple[int, int]] = {}
        self._candidates: list[Candidate] = []
        self._starts = []  # of each family's candidates
        for index, family in enumerate(plan.families):
            if family.item == YARDSTICK:
                continue
            self._starts.append(len(self._candidates))
            notes = [lineup.unfit[index]] if index in lineup.unfit else lineup.notes[index]
            self._candidates += self._unscored(family, paths.get(family.item), notes)

    def enter(self, learner: int, model: AnyModel, fit: AnyFit, seconds: float) -> None:
        """`fit` is the one to the training rows."""
        entry, self._models[learner] = self._lineup.entries[learner], model
        notes = [self._scorer.failures[learner]] if learner in self._scorer.failures else []
        if isinstance(model, LinearModel) and model.final.aliased:
            notes.append(inference.aliased_note(model))
        if model.final.shrinkage and (folds := self._sticks.get("cv")) and learner in folds.sse:
            model.held_out_mse = [finite(sse / folds.n) for sse in folds.fitted_sse[learner]]
        notes += [] if fit.converged else [NOT_CONVERGED]
        for position, place in enumerate(entry.places):
            index = self._starts[entry.family] + place
            candidate = self._candidates[index]
            candidate.solver = _solver_summary(model, position, fit, seconds)
            candidate.notes += notes + [DIVERGED] * (candidate.solver.stop == "diverged")
            for name, stick in self._sticks.items():
                setattr(candidate, name, stick.score(learner, position))
            if any(learner in s.sse and not candidate.score(n) for n, s in self._sticks.items()):
                candidate.notes.append(NOT_FINITE)
            if np.isfinite(model.final.coefficients[:, position]).all():
                self._places[index] = learner, position
                candidate.n_parameters = whole_if_possible(fit.solution.df[position])
                candidate.notes += inference.model_notes(model, position)

    def finish(self, eligible: Collection[int] | None) -> Outcome:
        plan, candidates = self._plan, self._candidates
        sample, parts = plan.sample, (plan.split.training, plan.split.test)
        train, test = map(sample.count, parts)
        dropped = sample.table.n_rows - train - test - plan.filtered
        summary = Summary(
            rows=RowCounts(train=train, test=test, dropped=dropped, filtered=plan.filtered),
            notes=plan.notes + self._scorer.notes,
        )
        if any(not stick.total_squares for stick in self._sticks.values()):
            summary.notes.append(CONSTANT_TARGET)
        # Held-out predictions amplify rounding error, here by up to a hundredfold.
        noise = 1e4 * self._lineup.basis.frames[self._scorer.response].rounding_mse
        folds = self._sticks.get("cv")
        choose(summary, candidates, plan.spec, self._models, self._places, folds, noise, eligible)
        summary.verdict = verdict(candidates, summary)
        shown_train, shown_test = (sample.some_rows(own, SHOWN_ROWS).tolist() for own in parts)
        shown = ShownRows(train=shown_train, test=shown_test)
        return Outcome(summary, candidates, self._models, self._places, shown)

    def _unscored(
        self, family: Family, path: list[float] | None, notes: list[Note]
    ) -> list[Candidate]:
        """A family's candidates, each with the spec that reruns it alone."""
        spec = self._plan.spec.model_dump(exclude={"formula"}) | {
            "formula": family.formula,
            "sweep": None,
            "penalty": None,
            "solver": family.solver.model_dump(),
            "start": family.start or None,
            "bounds": family.bounds or None,
        }
        shared: dict[str, Any] = {"formula": family.formula, "item": family.item, "notes": notes}
        if family.program:
            shared["parameters"] = [own.name for own in family.program.parameters]
        if family.penalty is None or path is None:
            return [Candidate(**shared, settings=family.settings, spec=spec)]
        penalty = family.penalty.model_dump(exclude={"strength"})
        penalty["exempt"] = family.exempt_as_written
        return [
            Candidate(
                **shared,
                settings=family.settings | {"lambda": strength},
                spec=spec | {"penalty": penalty | {"lambda": strength}},
            )
            for strength in path
        ]


def _solver_summary(model: AnyModel, position: int, fit: AnyFit, seconds: float) -> SolverSummary:
    if model.solvers:
        return SolverSummary(**dict(model.solvers[position]))
    evaluations = fit.evaluations if isinstance(fit, EquationFit) else 1
    stop: Stop = "converged" if fit.converged else "max_steps"
    return SolverSummary(method="exact", evaluations=evaluations, seconds=seconds, stop=stop, gap=0)
