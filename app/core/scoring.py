"""Score candidates on training rows, folds and test rows, all by one yardstick.

Anything that can fit and predict can be scored: from factors where it can, else from the rows.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from app.core.arrays import Floats, Integers, finite
from app.core.factor import leave_each_out, merge
from app.core.features import Basis, plain
from app.core.first_pass import group_factors
from app.core.learning import NO_ROWS, Errors, Fit, Learner, Part, squared_errors
from app.core.leave_one_out import Shortcut
from app.core.notes import Note, counted
from app.core.results import PartName, Score, whole_if_possible
from app.core.sample import Passes, Sample
from app.core.splits import UNUSED, Split

MOST_REFUSED = 0.2  # of the held-out rows; a learner that refuses more is not scored
SPOKEN = {"cv": "cross-validation", "test": "test"}


@dataclass
class Yardstick:
    """The rows behind one kind of score, and each learner's errors on them."""

    n: float
    weight: float
    total_squares: float  # about the mean
    fold_weights: Floats
    sse: dict[int, Floats]  # by learner: (K, folds)
    fitted_sse: dict[int, Floats]  # by learner: (K,)

    def score(self, learner: int, position: int) -> Score | None:
        if learner not in self.sse or not np.isfinite(sse := self.sse[learner][position].sum()):
            return None
        mse = sse / self.weight
        r2 = finite(1 - sse / self.total_squares) if self.total_squares else None
        return Score(n=whole_if_possible(self.n), sse=sse, mse=mse, rmse=mse**0.5, r2=r2)


@dataclass
class Scorer:
    """`fits` are the learners' fits to all training rows."""

    sample: Sample
    split: Split
    basis: Basis
    response: str
    factors: dict[int, Floats]
    training: Part
    learners: Mapping[int, Learner]
    fits: Mapping[int, Fit]
    passes: Passes
    shortcut: Shortcut | None
    longest_path: int
    failures: dict[int, Note] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def score(self) -> dict[PartName, Yardstick]:
        train = self._judge(self.fits, self.sample, self.training, check=False)
        sticks: dict[PartName, Yardstick] = {
            "train": self._yardstick(self.sample, [self.training], [train])
        }
        held: dict[PartName, range] = {}
        if self.split.scheme != "none":
            held["cv"] = self.split.training[self.split.scheme == "forward" :]
        if self.split.has_test:
            held["test"] = self.split.test
        everything = {group for groups in held.values() for group in groups}
        errors = self._held_out_errors(self.sample, self.factors, everything, check=True)
        for name, groups in held.items():
            self._disqualify(name, groups, errors)

        sample, factors = self._without_refused(errors)
        for name, groups in held.items():
            parts = {g: Part(range(g, g + 1), factors[g]) for g in groups if g in factors}
            if lost := self.sample.count(groups) - sample.count(groups):
                message = (
                    f"Left {counted(lost, 'row')} out of every candidate's {SPOKEN[name]} score: "
                    f"some candidate cannot predict them from the rest. {self._cause(name)}"
                )
                self.notes.append(Note(code="unscored_rows", message=message))
            if parts:
                stick = self._yardstick(sample, [*parts.values()], [errors[g] for g in parts])
                stick.sse = {i: sse for i, sse in stick.sse.items() if i not in self.failures}
                if self.shortcut and 0 in parts:
                    buckets = self.shortcut.bucket_weights(sample)
                    stick.fold_weights = np.r_[buckets, stick.fold_weights[1:]]
                sticks[name] = stick
        return sticks

    def _disqualify(
        self, name: PartName, groups: range, errors: dict[int, dict[int, Errors]]
    ) -> None:
        n = self.sample.count(groups)
        for learner in self.learners:
            refused = sum(len(errors[group][learner].refused) for group in groups)
            if refused > MOST_REFUSED * n:
                message = (
                    f"No held-out scores: {refused:,} of {counted(n, SPOKEN[name] + ' row')} "
                    f"cannot be predicted from the rest. {self._cause(name)}"
                )
                self.failures.setdefault(learner, Note(code="cannot_score", message=message))

    def _cause(self, name: PartName) -> str:
        if name == "cv" and self.split.scheme == "forward":
            return (
                "Folds go forward in time, and the early rows say nothing of a later level or of a "
                "spline's later knots; `cv` of kind `kfold` judges how well gaps are filled."
            )
        return "Their level or range is absent from training, or there are too many terms."

    def _without_refused(
        self, errors: dict[int, dict[int, Errors]]
    ) -> tuple[Sample, dict[int, Floats]]:
        """Score again, in place, without the rows that a qualified learner refused.

        Those rows still train the other folds, so the held-out factors are made apart.
        """
        refused = [
            own.refused for by in errors.values() for i, own in by.items() if i not in self.failures
        ]
        rows = np.concatenate([NO_ROWS, *refused])
        if not len(rows):
            return self.sample, self.factors
        touched = set(self.sample.group[rows].tolist())
        sample = replace(self.sample, group=self.sample.group.copy())
        sample.group[rows] = UNUSED
        redone = group_factors(sample, self.basis, touched, self.passes.silent())
        errors.update(self._held_out_errors(sample, redone, redone.keys(), check=False))
        return sample, {g: f for g, f in self.factors.items() if g not in touched} | redone

    def _held_out_errors(
        self, sample: Sample, factors: Mapping[int, Floats], groups: Collection[int], check: bool
    ) -> dict[int, dict[int, Errors]]:
        errors: dict[int, dict[int, Errors]] = {}
        for group, rest in trials(self.split, self.factors, self.training):
            if group not in groups:
                continue
            held = Part(range(group, group + 1), factors[group])
            if rest is None:
                assert self.shortcut
                errors[group] = self.shortcut.errors(sample)
            elif rest is self.training:
                errors[group] = self._judge(self.fits, sample, held, check)
            else:
                fits = {i: learner.fit(rest) for i, learner in self.learners.items()}
                errors[group] = self._judge(fits, sample, held, check)
            if check:
                self.passes.report(len(errors) / len(groups))
        return errors

    def _judge(
        self, fits: Mapping[int, Fit], sample: Sample, held: Part, check: bool
    ) -> dict[int, Errors]:
        fast = {i: fit.sse(held.factor) for i, fit in fits.items()}
        sse = {i: value for i, value in fast.items() if value is not None}
        slow = [i for i in fits if i not in sse]
        doubtful = [i for i, fit in fits.items() if check and fit.may_refuse(held.factor)]
        refused: dict[int, list[Integers]] = {i: [NO_ROWS] for i in fits}

        def over_rows(rows: range) -> list[tuple[list[Floats], list[Integers]]]:
            return [
                (
                    [
                        block.total(
                            squared_errors(fits[i].predict(block), block.values(self.response))
                        )
                        for i in slow
                    ],
                    [block.row_numbers[fits[i].refuses(block)] for i in doubtful],
                )
                for block in sample.blocks(held.groups, self._width, rows)
            ]

        if slow or doubtful:
            for blocks in self.passes.map(over_rows, sample.table.n_rows):
                for sums, row_numbers in blocks:
                    for i, total in zip(slow, sums, strict=True):
                        sse[i] = sse[i] + total if i in sse else total
                    for i, numbers in zip(doubtful, row_numbers, strict=True):
                        refused[i].append(numbers)
        fitted = sse | {i: fits[i].fitted_sse(held.factor) for i in slow}
        return {i: Errors(sse[i][:, None], np.concatenate(refused[i]), fitted[i]) for i in fits}

    @property
    def _width(self) -> int:
        """With room for the predictions of a λ path."""
        return len(self.basis.features) + self.longest_path

    def _yardstick(
        self, sample: Sample, parts: list[Part], errors: list[dict[int, Errors]]
    ) -> Yardstick:
        # The ones column comes first, so the first row of a factor holds the total weight, and
        # the other rows hold what is left about the mean.
        response = self.basis.features.index(plain(self.response))
        pooled = merge(*(part.factor[:, [0, response]] for part in parts))
        spread = float(np.linalg.norm(pooled[1:, 1]))
        varies = spread > 1e-13 * abs(pooled[0, 1])
        spread *= self.basis.frames[self.response].scale * varies
        weight = float(pooled[0, 0] ** 2)
        rows = sample.count(range(min(parts[0].groups), max(parts[-1].groups) + 1))
        return Yardstick(
            n=weight if sample.weights and sample.weights.kind == "count" else rows,
            weight=weight if sample.weights else rows,
            total_squares=float(np.square(spread)),
            fold_weights=np.array([part.factor[0, 0] ** 2 for part in parts]),
            sse={i: np.hstack([by[i].sse for by in errors]) for i in self.learners},
            fitted_sse={i: np.sum([by[i].fitted_sse for by in errors], 0) for i in self.learners},
        )


def trials(
    split: Split, factors: Mapping[int, Floats], training: Part
) -> Iterator[tuple[int, Part | None]]:
    """Each held-out group, with the part that trains for it; None for the shortcut."""
    groups = split.training
    if split.scheme == "shortcut":
        yield 0, None
        rests = leave_each_out([factors[g] for g in groups[1:]], factors[0])
        for group, factor in zip(groups[1:], rests, strict=False):
            yield group, Part([*groups[:group], *groups[group + 1 :]], factor)
    elif split.scheme == "folds":
        for group, factor in enumerate(leave_each_out([factors[g] for g in groups])):
            yield group, Part([*groups[:group], *groups[group + 1 :]], factor)
    elif split.scheme == "forward":
        earlier = factors[0]
        for group in groups[1:]:
            yield group, Part(range(group), earlier)
            earlier = merge(earlier, factors[group])
    yield split.n_training, training
