"""Each held-out row's prediction, from a fit that did not see it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats
from app.core.checks.drawn_rows import highest, in_sample
from app.core.checks.subject import Subject
from app.core.factor import quick_merge
from app.core.features import level_codes
from app.core.first_pass import group_factors
from app.core.learning import Part
from app.core.leave_one_out import Shortcut
from app.core.linear import LinearFit
from app.core.lineup import Lineup
from app.core.sample import Block, Passes
from app.core.scoring import trials

Predictions = Iterable[tuple[Block, Floats]]  # NaN where a row cannot be predicted


class HeldOut(BaseModel):
    """`n` and `mae` cover all rows that could be predicted. The lists may be a sample of them."""

    part: Literal["cv", "test"]
    n: int
    mae: float
    row: list[int]
    actual: list[float]
    predicted: list[float]


def of_test_rows(subject: Subject) -> HeldOut | None:
    model, plan = subject.model, subject.plan
    solution = model.scored or model.final

    def predictions() -> Iterator[tuple[Block, Floats]]:
        for block in plan.sample.blocks(plan.split.test, len(model.names)):
            refused = model.undetermined_rows(solution, block)
            for category in model.levels:
                refused |= level_codes(category, model.levels, block) < 0
            yield block, np.where(refused, np.nan, subject.scored_values(block))

    return _gather("test", subject, predictions(), plan.sample.count(plan.split.test))


def of_folds(subject: Subject, passes: Passes) -> HeldOut | None:
    """The folds' fits are not stored, so they are made again."""
    plan = replace(subject.plan, families=[subject.family], unfit={})
    lineup, sample, split = Lineup(plan, passes), plan.sample, plan.split
    factors = group_factors(sample, lineup.basis, split.training, passes)
    training = Part(split.training, quick_merge(*factors.values()))
    lineup.settle_paths(training.factor)
    learner = lineup.entries[0].learner
    whole = learner.fit(training)  # first, as in the run: an equation's folds start from it

    def predictions() -> Iterator[tuple[Block, Floats]]:
        for group, rest in trials(split, factors, training):
            if rest is None:
                assert isinstance(whole, LinearFit)
                left_out = Shortcut(sample, split, {0: whole}, passes).predictions(0)
                yield from ((block, values[0]) for block, values in left_out)
            elif rest is not training:
                fit = learner.fit(rest)
                for block in sample.blocks(range(group, group + 1), len(lineup.basis.features)):
                    yield block, np.where(fit.refuses(block), np.nan, fit.predict(block)[0])

    return _gather("cv", subject, predictions(), sample.count(split.training))


def _gather(
    part: Literal["cv", "test"], subject: Subject, predictions: Predictions, n_rows: int
) -> HeldOut | None:
    count, total, weight, kept = 0, 0.0, 0.0, []
    for block, predicted in predictions:
        actual, known = block.values(subject.model.transform.response), np.isfinite(predicted)
        count += int(known.sum())
        total += float(block.total(np.where(known, np.abs(actual - predicted), 0)))
        weight += float(block.total(1.0 * known))
        kept.append(_drawn(np.array([block.row_numbers, actual, predicted])[:, known], n_rows))
    if not count:
        return None
    points = _drawn(np.hstack(kept), n_rows)
    rows, actual, predicted = points[:, np.argsort(points[0])]
    return HeldOut(
        part=part,
        n=count,
        mae=total / weight,
        row=(rows.astype(int) + 1).tolist(),
        actual=actual.tolist(),
        predicted=predicted.tolist(),
    )


def _drawn(points: Floats, n_rows: int) -> Floats:
    rows, actual, predicted = points
    chosen = in_sample(rows.astype(int), n_rows)
    chosen[highest([actual - predicted, predicted - actual])] = True
    chosen[highest([actual, -actual, predicted, -predicted], 1)] = True
    return points[:, chosen]
