"""Carry out a plan: one pass over the rows, then algebra on its factors."""

from dataclasses import dataclass, replace

import numpy as np

from app.core import inference
from app.core.arrays import Floats
from app.core.factor import group_factors, merge
from app.core.families import Family
from app.core.features import Basis
from app.core.learning import Part
from app.core.leave_one_out import Shortcut
from app.core.lineup import Lineup
from app.core.model import LinearModel
from app.core.model_builder import ModelBuilder
from app.core.notes import Note
from app.core.plan import Plan
from app.core.results import Candidate, PartName, RowCounts, ShownRows, Summary, whole_if_possible
from app.core.sample import Passes
from app.core.scoring import Scorer, Yardstick
from app.core.selection import choose
from app.core.verdict import verdict

SHOWN_ROWS = 2_000  # of the training rows, and again of the test rows

NOT_CONVERGED = Note(
    code="not_converged", message="The solver stopped short of the optimum for some values of λ."
)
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
    models: list[LinearModel]
    places: dict[int, tuple[int, int]]
    shown_rows: ShownRows


@np.errstate(all="ignore")  # what overflows ends as a null score, with a note
def execute(plan: Plan, passes: Passes) -> Outcome:
    lineup = Lineup(plan)
    factors, training, final = _first_pass(plan, lineup.basis, passes)
    paths = lineup.settle_paths(training.factor)
    learners = {i: entry.learner for i, entry in enumerate(lineup.entries)}
    fits = {i: learner.fit(training) for i, learner in learners.items()}

    def shortcut() -> Shortcut | None:
        applies = plan.split.scheme == "shortcut"
        return Shortcut(plan.sample, plan.split, fits, passes) if applies else None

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
    models, places = [], {}
    for i, entry in enumerate(lineup.entries):
        family, fit = plan.families[entry.family], fits[i]
        if final is training:
            model = builder.build(family, fit, scored=None)
        else:
            model = builder.build(family, entry.learner.fit(final), scored=fit)
        models.append(model)
        notes = [scorer.failures[i]] if i in scorer.failures else []
        notes += [inference.aliased_note(model)] if model.final.aliased else []
        notes += [] if fit.converged else [NOT_CONVERGED]
        for position, place in enumerate(entry.places):
            candidate = candidates[starts[entry.family] + place]
            candidate.notes += notes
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
    shared = {"formula": family.formula, "item": family.item, "notes": notes}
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
    rng = np.random.default_rng(0)

    def some(groups: range) -> list[int]:
        share = SHOWN_ROWS / max(plan.sample.count(groups), SHOWN_ROWS)
        rows: list[int] = []
        for block in plan.sample.blocks(groups, 1):
            chosen = rng.choice(block.size, round(share * block.size), replace=False)
            rows += block.row_numbers[np.sort(chosen)].tolist()
        return rows

    return ShownRows(train=some(plan.split.training), test=some(plan.split.test))
