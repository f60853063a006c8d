"""Errors that are larger at one end than at the other."""

import numpy as np
from scipy import special

from app.core.arrays import Floats, column_norms
from app.core.checks.patterns.residuals import ALPHA, Residuals
from app.core.checks.probe import ranks
from app.core.formula.terms import Factor
from app.core.formula.writing import write_factor
from app.core.notes import Note, Refit
from app.errors import as_code

UNEVEN = 1.7  # the SD of one third of the rows over that of another


def uneven_spread(left: Residuals) -> Note | None:
    remaining, n = 1 - column_norms(left.probe.basis) ** 2, left.block.size
    sizes = np.abs(left.probe.residuals) / np.sqrt(np.maximum(remaining, 1e-9))
    size_ranks = ranks(sizes)
    tried = list(left.ranks)[len(left.numbers) == 1 :]
    text = max(tried, key=lambda own: abs(left.ranks[own] @ size_ranks))
    rho = float(np.clip(left.ranks[text] @ size_ranks, -0.999999, 0.999999))
    p = 2 * special.stdtr(n - 2, -abs(rho) * np.sqrt((n - 2) / (1 - rho**2)))
    if left.probe.df < 8 or not p < ALPHA / len(tried):
        return None
    ends = np.array_split(sizes[np.argsort(left.ranks[text], kind="stable")], 3)[::2]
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
    refit = _evened(left, text, rho, sizes, times)
    return Note(code="uneven_spread", message=message, refit=refit)


def _evened(left: Residuals, text: str, rho: float, sizes: Floats, times: float) -> Refit | None:
    subject, target = left.subject, left.subject.family.target
    along = left.numbers.get(text, left.fitted)
    if rho > 0 and len(left.numbers) == 1 and _spans(along, times) and not subject.model.weights:
        slope = np.polyfit(np.log(along), np.log(np.maximum(sizes, 1e-9 * sizes.max())), 1)[0]
        power = write_factor(Factor("number", text, 1 + (slope > 0.65)), left.block.table)
        rule = f"1/{power}" if slope > 0.35 else f"1/sqrt({text})"
        return left.refits.changing(f"Weight by {rule}", weights={"value": rule})
    rises = rho * (left.ranks[text] @ left.ranks[""]) > 0
    if rises and not target.steps and _spans(left.block.values(target.text), times):
        logged = f"log({target.text})"
        if refit := left.refits.beside(f"Try {logged}", left.terms, logged):
            return refit
    if subject.is_penalised or subject.plan.spec.standard_errors.kind != "classical":
        return None
    return left.refits.changing("Use robust errors", standard_errors={"kind": "hc3"})


def _spans(values: Floats, times: float) -> bool:
    """Could errors that grow with `values` differ so many times? Not along years, or kelvins."""
    low, _, high = np.array_split(np.sort(values), 3)
    return bool(low[0] > 0 and (high.mean() / low.mean()) ** 2 > times)
