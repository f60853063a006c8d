"""A category that explains the residuals."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.checks.patterns.residuals import MOST_LEVELS, Residuals, is_found, percent
from app.core.checks.probe import Gain, indicators, powers
from app.core.formula.terms import Factor, Term
from app.core.formula.tree import quote
from app.core.formula.writing import write_factor
from app.core.notes import Note
from app.core.spec import ColumnFolds, ColumnHoldout
from app.errors import as_code

MOST_SLOPES = 3
MOST_CATEGORIES = 12


class _CategoryTrial(NamedTuple):
    gain: Gain
    term: Term
    n_levels: int
    columns: Callable[[], Floats]


def hidden_categories(left: Residuals) -> list[Note]:
    """The one that explains most, and the two that explain most for their size.

    The first is then allowed for, so that it is not found again as a curve.
    """
    trials = list(_category_trials(left))
    if not (trials := [own for own in trials if is_found(own.gain, len(trials))]):
        return []
    best = min(trials, key=lambda own: (1 - own.gain.share) * 1.05 ** len(own.term))
    by_name = {own.term[0]: own for own in sorted(trials, key=lambda own: own.gain.share)}
    plainest = sorted(by_name.values(), key=lambda own: -own.gain.share / own.n_levels)[:2]
    left.probe = left.probe.including(best.columns())
    shown = {own.term[0]: own for own in (*plainest, best)}
    return [_category_note(left, own.gain, own.term) for own in shown.values()]


def _category_trials(left: Residuals) -> Iterator[_CategoryTrial]:
    likeness = {text: abs(left.ranks[text] @ left.ranks[""]) for text in left.numbers}
    leading = sorted(likeness, key=likeness.__getitem__, reverse=True)[:MOST_SLOPES]
    for name in _categories(left):
        codes = left.block.table.columns[name].read(left.block.rows)
        count, is_blank = len(np.unique(codes[codes >= 0])), codes < 0
        # A refit drops the rows that are blank here, so they must be the minority.
        if not 2 <= count <= min(MOST_LEVELS, left.block.size / 3) or is_blank.mean() > 0.5:
            continue
        for text in [None, *leading]:
            term = (
                Factor("category", quote(name)),
                *([Factor("number", text)] if text else []),
            )
            along = left.numbers[text] if text else None
            columns = partial(_by_level, codes, along)
            # Only differences between levels count: not a line that all share, nor blanks.
            probe = left.probe.including(_by_level(is_blank.astype(float), along))
            yield _CategoryTrial(probe.gain(columns()), term, count, columns)


def _category_note(left: Residuals, gain: Gain, term: Term) -> Note:
    name, family = term[0].text, left.subject.family
    what = f"its own slope in {as_code(term[1].text)}" if len(term) > 1 else "its own level"
    if family.program:
        what, refit = "its own curve", left.refits.for_each_level(name)
    else:
        label = "Add " + "*".join(write_factor(own, left.block.table) for own in term)
        refit = left.refits.beside(label, [*left.terms, *((own,) for own in term), term])
    message = (
        f"{as_code(name)} explains what the model leaves; giving each of its values {what} "
        f"would remove {percent(gain)} of the squared error."
    )
    return Note(code="hidden_category", message=message, refit=refit)


def _categories(left: Residuals) -> list[str]:
    spec, columns = left.subject.plan.spec, left.block.table.columns
    rules = (own for own in (spec.test, spec.cv) if isinstance(own, ColumnHoldout | ColumnFolds))
    taken = {rule.column for rule in rules}
    names = (
        name
        for name, own in columns.items()
        if own.type == "category" and (own.summary.n_levels or 0) <= 5 * MOST_LEVELS
    )
    return [name for name in names if name not in taken][:MOST_CATEGORIES]


def _by_level(codes: Floats, along: Floats | None) -> Floats:
    levels = indicators(codes)
    return levels if along is None else np.vstack([levels, levels * powers(along, 1)])
