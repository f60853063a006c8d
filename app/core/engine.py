"""Carry out a plan: one pass over the rows, then algebra on its factors."""

import time
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from app.core.arrays import Floats
from app.core.checks.findings import findings
from app.core.checks.subject import Subject
from app.core.equations.learner import EquationFit
from app.core.factor import quick_merge
from app.core.families import YARDSTICK
from app.core.features import Basis
from app.core.first_pass import group_factors
from app.core.learning import Part
from app.core.leave_one_out import Shortcut
from app.core.linear import LinearFit
from app.core.lineup import Lineup
from app.core.model_builder import ModelBuilder
from app.core.notes import Note
from app.core.outcome import Outcome, Recorder
from app.core.plan import Plan
from app.core.sample import Passes
from app.core.scoring import Scorer
from app.core.watch.solved import AnyFit

MANY_ROWS = 100_000
NO_FINITE_START = Note(
    code="no_finite_start",
    message="Not fitted: the equation has no finite value on some rows; try another `start`, or an "
    "input measured from nearby, such as `year - 2000`.",
)


def execute(plan: Plan, passes: Passes) -> Outcome:
    outcome = score(plan, passes)
    add_findings(plan, outcome)
    return outcome


@np.errstate(all="ignore")  # what overflows ends as a null score, with a note
def score(plan: Plan, passes: Passes, eligible: Collection[int] | None = None) -> Outcome:
    """Only the `eligible` candidates can be selected; by default, all."""
    lineup, digest = Lineup(plan, passes), plan.split.digest
    share = 0.6 if plan.sample.table.n_rows >= MANY_ROWS else 0.05  # of the time
    first = passes.within(0, share)
    factors, training, final = _first_pass(plan, lineup.basis, first)
    paths = lineup.settle_paths(training.factor)
    fits, seconds = _fit_all(lineup, training, passes.within(share, share + 0.05))
    if (shortcut := _shortcut(plan, fits, passes)) and (split := shortcut.split_for_refits()):
        plan = replace(plan, split=split, sample=replace(plan.sample, group=split.group))
        factors, training, final = _first_pass(plan, lineup.basis, first)
        shortcut = _shortcut(plan, fits, passes)

    scorer = Scorer(
        sample=plan.sample,
        split=plan.split,
        basis=lineup.basis,
        response=plan.families[0].target.response,
        factors=factors,
        training=training,
        learners={i: lineup.entries[i].learner for i in fits},
        fits=fits,
        passes=passes.within(share + 0.05, 0.95),
        shortcut=shortcut,
        longest_path=max(map(len, paths.values()), default=1),
    )
    recorder = Recorder(plan, lineup, paths, scorer)
    builder = ModelBuilder(plan, lineup.extents, final, passes)
    test = Part(plan.split.test, factors[plan.split.n_training]) if plan.split.has_test else None
    for i, fit in fits.items():
        entry = lineup.entries[i]
        family = plan.families[entry.family]
        if family.item == YARDSTICK:
            continue
        if final is training:
            model = builder.build(family, fit, scored=None)
        else:
            model = builder.build(family, entry.learner.fit(final), scored=fit)
        if entry.watched and entry.watched.reports:
            model.solvers = entry.watched.reports(test)
        recorder.enter(i, model, fit, seconds[i])
    outcome = recorder.finish(eligible)
    outcome.summary.split_digest = digest
    return outcome


def add_findings(plan: Plan, outcome: Outcome, without: Collection[str] = ()) -> None:
    if (selected := outcome.summary.selected) is not None:
        candidate, (learner, position) = outcome.candidates[selected], outcome.places[selected]
        found = findings(Subject(plan, candidate, outcome.models[learner], position, True))
        found = [note for note in found if note.code not in without]
        outcome.summary.notes += found
        candidate.notes = candidate.notes + found


def _first_pass(plan: Plan, basis: Basis, passes: Passes) -> tuple[dict[int, Floats], Part, Part]:
    """Each group's factor, the training rows, and the rows that the reported model sees."""
    split = plan.split
    groups = range(split.n_training + split.has_test)
    factors = group_factors(plan.sample, basis, groups, passes)
    merged = quick_merge(*(factors[g] for g in split.training))
    training = Part(split.training, merged, reported=True)
    if not split.refit_on_all:
        return factors, training, training
    whole = quick_merge(training.factor, factors[groups[-1]])
    return factors, training, Part(groups, whole, reported=True)


def _fit_all(
    lineup: Lineup, training: Part, passes: Passes
) -> tuple[dict[int, AnyFit], dict[int, float]]:
    """By entry, the fits to all training rows and their times. Those that fail are left out."""
    fits, seconds = {}, {}
    for i, entry in enumerate(lineup.entries):
        started = time.perf_counter()
        passes.report(i / len(lineup.entries))
        fit = entry.learner.fit(training)
        if isinstance(fit, EquationFit) and np.isnan(fit.solution.coefficients).any():
            lineup.unfit[entry.family] = NO_FINITE_START
        else:
            fits[i], seconds[i] = fit, time.perf_counter() - started
    return fits, seconds


def _shortcut(plan: Plan, fits: dict[int, AnyFit], passes: Passes) -> Shortcut | None:
    if plan.split.scheme != "shortcut":
        return None
    linear = {i: fit for i, fit in fits.items() if isinstance(fit, LinearFit)}
    return Shortcut(plan.sample, plan.split, linear, passes)
