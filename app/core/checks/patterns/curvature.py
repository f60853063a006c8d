"""Residuals that still curve with a numeric input."""

from collections.abc import Iterator

import numpy as np

from app.core.checks.patterns.residuals import LEAST_SHARE, Residuals, is_found, percent
from app.core.checks.probe import Gain, powers
from app.core.formula.terms import Factor
from app.core.notes import Note, Refit
from app.core.splines import natural_spline
from app.errors import as_code

SPLINE_DF = 6


def curvature(left: Residuals, skipped: set[str]) -> Note | None:
    degrees = {text: 1 for text in left.numbers if text not in skipped}
    for factor in left.subject.family.factors:
        if factor.text in degrees and factor.kind != "category":
            degrees[factor.text] = max(degrees[factor.text], factor.order)
    trials = [*_power_trials(left, degrees), *_spline_trials(left, degrees)]
    if not (trials := [own for own in trials if is_found(own[0], len(trials))]):
        return None
    # The first that does nearly as well as the best is the simplest.
    best, factor = max(trials, key=lambda own: own[0].share)
    close = (own for own in trials if 1 - own[0].share <= 1.1 * (1 - best.share))
    gain, factor = next(own for own in close if own[1].text == factor.text)
    message = (
        f"The residuals still curve with {as_code(factor.text)}; "
        f"following that curve would remove {percent(gain)} of the squared error."
    )
    return Note(code="curvature", message=message, refit=_with_curve(left, factor))


def _power_trials(left: Residuals, degrees: dict[str, int]) -> Iterator[tuple[Gain, Factor]]:
    """One further power of each input, and two."""
    splined = {own.text for own in left.subject.family.factors if own.kind == "spline"}
    texts = [text for text, degree in degrees.items() if degree < 10 and text not in splined]
    if not texts:
        return
    highest = max(degrees[text] for text in texts) + 2
    columns = powers(np.array([left.numbers[text] for text in texts]), highest)
    for text, own, most in zip(texts, columns, left.probe.most_shares(columns), strict=True):
        for degree in degrees[text] + 1, degrees[text] + 2:
            is_hopeless = most < LEAST_SHARE
            gain = Gain() if is_hopeless else left.probe.gain(own[:degree], robust=True)
            yield gain, Factor("number", text, degree)


def _spline_trials(left: Residuals, degrees: dict[str, int]) -> Iterator[tuple[Gain, Factor]]:
    for text, degree in degrees.items() if len(left.numbers) <= 5 else []:
        values, df = left.numbers[text], max(SPLINE_DF, 2 * degree)
        if len(values) >= 5 * df and df <= 40:
            knots = tuple(np.unique(np.quantile(values, np.linspace(0, 1, df + 1))).tolist())
            if len(knots) > df:
                gain = left.probe.gain(natural_spline(values, knots), robust=True)
                yield gain, Factor("spline", text, df)


def _with_curve(left: Residuals, factor: Factor) -> Refit | None:
    if factor.kind == "spline":
        kept = [t for t in left.terms if [own.text for own in t] != [factor.text]]
        return left.refits.beside(f"Try a spline in {factor.text}", [*kept, (factor,)])
    added = [(Factor("number", factor.text, k),) for k in range(1, factor.order + 1)]
    return left.refits.beside(f"Try degree {factor.order}", left.terms + added)
