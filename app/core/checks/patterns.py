"""Patterns that a model leaves in its residuals, sought in a sample of the training rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from app.core.arrays import Floats, column_norms
from app.core.checks.probe import Gain, Probe, indicators, powers, ranks
from app.core.checks.refits import Refits
from app.core.checks.subject import Subject
from app.core.formula.terms import Factor, Term
from app.core.formula.tree import quote
from app.core.formula.writing import write_factor
from app.core.notes import Note, Refit
from app.core.sample import Block
from app.core.spec import ColumnFolds, ColumnHoldout
from app.core.splines import natural_spline
from app.errors import as_code

ALPHA = 0.01  # for each kind of finding, shared among the columns that are tried
LEAST_SHARE = 0.04  # a smaller pattern may be real, and is not worth a refit
UNEVEN = 1.7  # the SD of one third of the rows over that of another
MOST_TRIED = 40
MOST_SLOPES = 3
MOST_CATEGORIES = 12
MOST_LEVELS = 60
SPLINE_DF = 6
CODE_NAME = re.compile(r"(?<![a-z])(id|code|zip|type|category)(?![a-z])|编号|代码|类别", re.I)


class _CategoryTrial(NamedTuple):
    gain: Gain
    term: Term
    n_levels: int
    columns: Callable[[], Floats]


@dataclass
class Patterns:
    subject: Subject
    block: Block

    def __post_init__(self) -> None:
        slopes, self._fitted = self.subject.model.linearise(self.subject.position, self.block)
        residuals = self.block.values(self.subject.model.target) - self._fitted
        root_weights = np.sqrt(self.block.precisions * np.ones(self.block.size))
        self._probe, self._refits = Probe.of(slopes, residuals, root_weights), Refits(self.subject)
        self._terms = self.subject.family.terms

    def all(self) -> list[Note]:
        """A wrong shape also looks like uneven spread, so that is sought only in its absence."""
        shape = self._hidden_categories()
        codes = self._codes()
        shape += filter(None, [self._curvature(set(codes)), *codes.values()])
        return shape or list(filter(None, [self._uneven_spread()]))

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        """The numeric expressions that the model reads."""
        family, model = self.subject.family, self.subject.model
        texts = [own.text for own in family.factors if own.kind != "category"]
        if family.program:
            texts = [quote(own.name) for own in model.inputs if not model.is_category(own)]
        return {text: self.block.values(text) for text in list(dict.fromkeys(texts))[:MOST_TRIED]}

    def _curvature(self, skipped: set[str]) -> Note | None:
        degrees = {text: self._degree(text) for text in self._numbers if text not in skipped}
        trials = [*self._power_trials(degrees), *self._spline_trials(degrees)]
        if not (trials := [own for own in trials if _is_found(own[0], len(trials))]):
            return None
        # The first that does nearly as well as the best is the simplest.
        best, factor = max(trials, key=lambda own: own[0].share)
        close = (own for own in trials if 1 - own[0].share <= 1.1 * (1 - best.share))
        gain, factor = next(own for own in close if own[1].text == factor.text)
        message = (
            f"The residuals still curve with {as_code(factor.text)}; "
            f"following that curve would remove {_percent(gain)} of the squared error."
        )
        return Note(code="curvature", message=message, refit=self._with_curve(factor))

    @cached_property
    def _factors(self) -> dict[str, list[Factor]]:
        found: dict[str, list[Factor]] = defaultdict(list)
        for factor in self.subject.family.factors:
            found[factor.text] += [factor] * (factor.kind != "category")
        return found

    def _degree(self, text: str) -> int:
        return max((factor.order for factor in self._factors[text]), default=1)

    def _power_trials(self, degrees: dict[str, int]) -> Iterator[tuple[Gain, Factor]]:
        """One further power of each input, and two."""
        texts = [
            text
            for text, degree in degrees.items()
            if degree < 10 and all(factor.kind == "number" for factor in self._factors[text])
        ]
        if not texts:
            return
        highest = max(degrees[text] for text in texts) + 2
        columns = powers(np.array([self._numbers[text] for text in texts]), highest)
        for text, own, most in zip(texts, columns, self._probe.most_shares(columns), strict=True):
            for degree in degrees[text] + 1, degrees[text] + 2:
                is_hopeless = most < LEAST_SHARE
                gain = Gain() if is_hopeless else self._probe.gain(own[:degree], robust=True)
                yield gain, Factor("number", text, degree)

    def _spline_trials(self, degrees: dict[str, int]) -> Iterator[tuple[Gain, Factor]]:
        for text, degree in degrees.items() if len(self._numbers) <= 5 else []:
            values, df = self._numbers[text], max(SPLINE_DF, 2 * degree)
            if len(values) >= 5 * df and df <= 40:
                knots = tuple(np.unique(np.quantile(values, np.linspace(0, 1, df + 1))).tolist())
                if len(knots) > df:
                    gain = self._probe.gain(natural_spline(values, knots), robust=True)
                    yield gain, Factor("spline", text, df)

    def _with_curve(self, factor: Factor) -> Refit | None:
        if factor.kind == "spline":
            kept = [t for t in self._terms if [own.text for own in t] != [factor.text]]
            return self._refits.beside(f"Try a spline in {factor.text}", [*kept, (factor,)])
        added = [(Factor("number", factor.text, k),) for k in range(1, factor.order + 1)]
        return self._refits.beside(f"Try degree {factor.order}", self._terms + added)

    def _codes(self) -> dict[str, Note]:
        """Whole numbers whose levels follow no order, or that are named as codes are."""
        named = {quote(own.name) for own in self.subject.model.inputs if own.type == "number"}
        whole = {
            text: values
            for text, values in self._numbers.items()
            if text in named and (values == np.rint(values)).all()
        }
        found = {}
        for text, values in whole.items():
            count = len(np.unique(values))
            if not 3 <= count <= min(MOST_LEVELS, len(values) / 4):
                continue
            gain = self._probe.gain(levels := indicators(values))
            if _is_found(gain, len(whole)) and self._is_unordered(values, levels, gain):
                sign = (
                    f"giving each its own level would remove {_percent(gain)} of the squared error"
                )
            elif CODE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", text)):
                sign = "the model treats them as amounts"
            else:
                continue
            message = (
                f"{as_code(text)} has {count} whole values that look like category codes; {sign}."
            )
            category = Factor("category", text)
            terms = [
                tuple(dict.fromkeys(category if own.text == text else own for own in term))
                for term in self._terms
            ]
            refit = self._refits.beside(f"Treat {text} as a category", terms)
            found[text] = Note(code="category_codes", message=message, refit=refit)
        return found

    def _is_unordered(self, values: Floats, levels: Floats, gain: Gain) -> bool:
        """False if the levels lie on a smooth or a steady curve."""
        response = self.block.values(self.subject.model.target)
        if abs(ranks(levels @ response / levels.sum(axis=1)) @ ranks(np.unique(values))) > 0.7:
            return False
        smooth = self._probe.gain(powers(values, max(min(len(levels) - 2, 3), 1)))
        return smooth.share < 0.8 * gain.share

    def _hidden_categories(self) -> list[Note]:
        """The one that explains most, and the two that explain most for their size.

        The first is then allowed for, so that it is not found again as a curve.
        """
        trials = list(self._category_trials())
        if not (trials := [own for own in trials if _is_found(own.gain, len(trials))]):
            return []
        best = min(trials, key=lambda own: (1 - own.gain.share) * 1.05 ** len(own.term))
        by_name = {own.term[0]: own for own in sorted(trials, key=lambda own: own.gain.share)}
        plainest = sorted(by_name.values(), key=lambda own: -own.gain.share / own.n_levels)[:2]
        self._probe = self._probe.including(best.columns())
        shown = {own.term[0]: own for own in (*plainest, best)}
        return [self._category_note(own.gain, own.term) for own in shown.values()]

    def _category_trials(self) -> Iterator[_CategoryTrial]:
        leading = sorted(self._numbers, key=self._likeness, reverse=True)[:MOST_SLOPES]
        for name in self._categories():
            codes = self.block.table.columns[name].read(self.block.rows)
            count, is_blank = len(np.unique(codes[codes >= 0])), codes < 0
            # A refit drops the rows that are blank here, so they must be the minority.
            if not 2 <= count <= min(MOST_LEVELS, self.block.size / 3) or is_blank.mean() > 0.5:
                continue
            for text in [None, *leading]:
                term = (
                    Factor("category", quote(name)),
                    *([Factor("number", text)] if text else []),
                )
                along = self._numbers[text] if text else None
                columns = partial(_by_level, codes, along)
                # Only differences between levels count: not a line that all share, nor blanks.
                probe = self._probe.including(_by_level(is_blank.astype(float), along))
                yield _CategoryTrial(probe.gain(columns()), term, count, columns)

    def _category_note(self, gain: Gain, term: Term) -> Note:
        name, family = term[0].text, self.subject.family
        what = f"its own slope in {as_code(term[1].text)}" if len(term) > 1 else "its own level"
        if family.program:
            what, refit = "its own curve", self._refits.for_each_level(name)
        else:
            label = "Add " + "*".join(write_factor(own, self.block.table) for own in term)
            refit = self._refits.beside(label, [*self._terms, *((own,) for own in term), term])
        message = (
            f"{as_code(name)} explains what the model leaves; giving each of its values {what} "
            f"would remove {_percent(gain)} of the squared error."
        )
        return Note(code="hidden_category", message=message, refit=refit)

    def _categories(self) -> list[str]:
        spec, columns = self.subject.plan.spec, self.block.table.columns
        rules = (
            own for own in (spec.test, spec.cv) if isinstance(own, ColumnHoldout | ColumnFolds)
        )
        taken = {rule.column for rule in rules}
        names = (
            name
            for name, own in columns.items()
            if own.type == "category" and (own.summary.n_levels or 0) <= 5 * MOST_LEVELS
        )
        return [name for name in names if name not in taken][:MOST_CATEGORIES]

    def _likeness(self, text: str) -> float:
        return abs(float(self._ranks[text] @ self._ranks[""]))

    @cached_property
    def _ranks(self) -> dict[str, Floats]:
        """Of the fitted values, under "", and of each number."""
        return {text: ranks(own) for text, own in ({"": self._fitted} | self._numbers).items()}

    def _uneven_spread(self) -> Note | None:
        remaining, n = 1 - column_norms(self._probe.basis) ** 2, self.block.size
        sizes = np.abs(self._probe.residuals) / np.sqrt(np.maximum(remaining, 1e-9))
        size_ranks = ranks(sizes)
        tried = list(self._ranks)[len(self._numbers) == 1 :]
        text = max(tried, key=lambda own: abs(self._ranks[own] @ size_ranks))
        rho = float(np.clip(self._ranks[text] @ size_ranks, -0.999999, 0.999999))
        p = 2 * special.stdtr(n - 2, -abs(rho) * np.sqrt((n - 2) / (1 - rho**2)))
        if self._probe.df < 8 or not p < ALPHA / len(tried):
            return None
        ends = np.array_split(sizes[np.argsort(self._ranks[text], kind="stable")], 3)[::2]
        narrow, wide = sorted(float(np.sqrt(np.mean(own**2))) for own in ends)
        if wide < UNEVEN * narrow:
            return None
        subject = as_code(text) if text else "the fitted value"
        times = wide / max(narrow, 1e-6 * wide)
        message = (
            f"The spread is uneven: errors are about {times:,.{int(times < 10)}f} times as large "
            f"where {subject} is {'high' if rho > 0 else 'low'} as at the other end, "
            "so prediction intervals are too narrow there."
        )
        refit = self._evened(text, rho, sizes, times)
        return Note(code="uneven_spread", message=message, refit=refit)

    def _evened(self, text: str, rho: float, sizes: Floats, times: float) -> Refit | None:
        subject, target = self.subject, self.subject.family.target
        along = self._numbers.get(text, self._fitted)
        if (
            rho > 0
            and len(self._numbers) == 1
            and _spans(along, times)
            and not subject.model.weights
        ):
            slope = np.polyfit(np.log(along), np.log(np.maximum(sizes, 1e-9 * sizes.max())), 1)[0]
            power = write_factor(Factor("number", text, 1 + (slope > 0.65)), self.block.table)
            rule = f"1/{power}" if slope > 0.35 else f"1/sqrt({text})"
            return self._refits.changing(f"Weight by {rule}", weights={"value": rule})
        rises = rho * (self._ranks[text] @ self._ranks[""]) > 0
        if rises and not target.steps and _spans(self.block.values(target.text), times):
            logged = f"log({target.text})"
            if refit := self._refits.beside(f"Try {logged}", self._terms, logged):
                return refit
        if subject.is_penalised or subject.plan.spec.standard_errors.kind != "classical":
            return None
        return self._refits.changing("Use robust errors", standard_errors={"kind": "hc3"})


def _is_found(gain: Gain, tried: int) -> bool:
    return gain.p < ALPHA / tried and gain.share >= LEAST_SHARE


def _spans(values: Floats, times: float) -> bool:
    """Could errors that grow with `values` differ so many times? Not along years, or kelvins."""
    low, _, high = np.array_split(np.sort(values), 3)
    return bool(low[0] > 0 and (high.mean() / low.mean()) ** 2 > times)


def _percent(gain: Gain) -> str:
    return "over 99%" if gain.share > 0.99 else f"{gain.share:.0%}"


def _by_level(codes: Floats, along: Floats | None) -> Floats:
    levels = indicators(codes)
    return levels if along is None else np.vstack([levels, levels * powers(along, 1)])
