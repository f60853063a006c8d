"""Carry out a plan: one pass over the rows, then algebra on its factors."""

import time
from dataclasses import dataclass, replace

import numpy as np

from app.core import inference
from app.core.arrays import Floats
from app.core.equations.learner import EquationFit
from app.core.factor import group_factors, merge
from app.core.families import Family
from app.core.features import Basis
from app.core.learning import Part
from app.core.leave_one_out import Shortcut
from app.core.linear import LinearFit
from app.core.lineup import Lineup
from app.core.model import AnyModel, LinearModel
from app.core.model_builder import ModelBuilder
from app.core.notes import Note
from app.core.plan import Plan
from app.core.results import (
    Candidate,
    PartName,
    RowCounts,
    ShownRows,
    SolverSummary,
    Stop,
    Summary,
    whole_if_possible,
)
from app.core.sample import Passes
from app.core.scoring import Scorer, Yardstick
from app.core.selection import choose
from app.core.verdict import verdict
from app.core.watch.solved import AnyFit

SHOWN_ROWS = 2_000  # of the training rows, and again of the test rows

NOT_CONVERGED = Note(
    code="not_converged", message="The fit did not converge, so it may not be the optimum."
)
NO_FINITE_START = Note(
    code="no_finite_start",
    message="Not fitted: the equation has no finite value on some rows; give another `start`.",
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


@np.errstate(all="ignore")  # what overflows ends as a null score, with a note
def execute(plan: Plan, passes: Passes) -> Outcome:
    lineup = Lineup(plan, passes)
    factors, training, final = _first_pass(plan, lineup.basis, passes)
    paths = lineup.settle_paths(training.factor)
    learners = {i: entry.learner for i, entry in enumerate(lineup.entries)}
    fits, seconds = {}, {}
    for i, learner in learners.items():
        started = time.perf_counter()
        fits[i] = learner.fit(training)
        seconds[i] = time.perf_counter() - started
    # An equation that has no finite value anywhere it was tried has nothing to score.
    hopeless = {
        i
        for i, fit in fits.items()
        if isinstance(fit, EquationFit) and np.isnan(fit.solution.coefficients).any()
    }
    for i in hopeless:
        lineup.unfit[lineup.entries[i].family] = NO_FINITE_START
        del learners[i], fits[i]

    def shortcut() -> Shortcut | None:
        applies = plan.split.scheme == "shortcut"
        linear = {i: fit for i, fit in fits.items() if isinstance(fit, LinearFit)}
        return Shortcut(plan.sample, plan.split, linear, passes) if applies else None

    if (quick := shortcut()) and (split := quick.split_for_refits()):
        plan = replace(plan, split=split, sample=replace(plan.sample, group=split.group))
        factors, training, final = _first_pass(plan, lineup.basis, passes)
    response = plan.families[0].target.response
    scorer = Scorer(
        plan.sample,
        plan.split,
        lineup.basis,
        response,
        factors,
        training,
        learners,
        fits,
        passes,
        shortcut(),
    )
    sticks = scorer.score()

    candidates: list[Candidate] = []
    starts = []
    for index, family in enumerate(plan.families):
        starts.append(len(candidates))
        notes = [lineup.unfit[index]] if index in lineup.unfit else lineup.notes[index]
        candidates += _blank_candidates(plan, family, paths.get(family.item), notes)

    builder = ModelBuilder(plan, lineup.extents, final)
    test = Part(plan.split.test, factors[plan.split.n_training]) if plan.split.has_test else None
    models: dict[int, AnyModel] = {}
    places = {}
    for i, fit in fits.items():
        entry = lineup.entries[i]
        family = plan.families[entry.family]
        if final is training:
            model = builder.build(family, fit, scored=None)
        else:
            model = builder.build(family, entry.learner.fit(final), scored=fit)
        if entry.watched and entry.watched.reports:
            model.solvers = entry.watched.reports(test)
        models[i] = model
        notes = [scorer.failures[i]] if i in scorer.failures else []
        notes += (
            [inference.aliased_note(model)]
            if isinstance(model, LinearModel) and model.final.aliased
            else []
        )
        notes += [] if fit.converged else [NOT_CONVERGED]
        for position, place in enumerate(entry.places):
            candidate = candidates[starts[entry.family] + place]
            candidate.solver = _solver_summary(model, position, fit, seconds[i])
            candidate.notes += notes + [DIVERGED] * (candidate.solver.stop == "diverged")
            _enter_scores(candidate, sticks, i, position)
            if np.isfinite(model.final.coefficients[:, position]).all():
                places[starts[entry.family] + place] = i, position
                candidate.n_parameters = whole_if_possible(fit.solution.df[position])
                candidate.notes += inference.model_notes(model, position)

    summary = Summary(rows=_row_counts(plan), notes=plan.notes + scorer.notes)
    if any(not stick.total_squares for stick in sticks.values()):
        summary.notes.append(CONSTANT_TARGET)
    # Held-out predictions amplify rounding error, here by up to a hundredfold.
    noise = 1e4 * lineup.basis.frames[response].rounding_mse
    choose(summary, candidates, plan.spec, models, places, sticks.get("cv"), noise)
    summary.verdict = verdict(candidates, summary)
    return Outcome(summary, candidates, models, places, _shown_rows(plan))


def _first_pass(plan: Plan, basis: Basis, passes: Passes) -> tuple[dict[int, Floats], Part, Part]:
    """Each group's factor, the training rows, and the rows that the reported model sees."""
    split = plan.split
    groups = range(split.n_training + split.has_test)
    factors = group_factors(plan.sample, basis, groups, passes, progress=(0.05, 0.6))
    training = Part(split.training, merge(*(factors[g] for g in split.training)), reported=True)
    if not split.refit_on_all:
        return factors, training, training
    return factors, training, Part(groups, merge(training.factor, factors[groups[-1]]), True)


def _blank_candidates(
    plan: Plan, family: Family, path: list[float] | None, notes: list[Note]
) -> list[Candidate]:
    spec = plan.spec.model_dump(exclude={"formula"})
    spec |= {"formula": family.formula, "sweep": None, "penalty": None}
    spec |= {
        "solver": family.solver.model_dump(),
        "start": family.start or None,
        "bounds": family.bounds or None,
    }
    parameters = [own.name for own in family.program.parameters] if family.program else None
    shared = {
        "formula": family.formula,
        "item": family.item,
        "notes": notes,
        "parameters": parameters,
    }
    if family.penalty is None or path is None:
        return [Candidate(**shared, settings=family.settings, spec=spec)]
    penalty = family.penalty.model_dump(exclude={"strength"}) | {"exempt": family.exempt_as_written}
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


def _enter_scores(
    candidate: Candidate, sticks: dict[PartName, Yardstick], learner: int, position: int
) -> None:
    for name, stick in sticks.items():
        setattr(candidate, name, stick.score(learner, position))
        if learner in stick.sse and not candidate.score(name) and NOT_FINITE not in candidate.notes:
            candidate.notes.append(NOT_FINITE)


def _row_counts(plan: Plan) -> RowCounts:
    split, sample = plan.split, plan.sample
    train, test = sample.count(split.training), sample.count(split.test)
    dropped = sample.table.n_rows - train - test - plan.filtered
    return RowCounts(train=train, test=test, dropped=dropped, filtered=plan.filtered)


def _shown_rows(plan: Plan) -> ShownRows:
    train, test = (
        plan.sample.some_rows(own, SHOWN_ROWS) for own in (plan.split.training, plan.split.test)
    )
    return ShownRows(train=train.tolist(), test=test.tolist())
