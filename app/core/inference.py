"""A stored model's coefficients in the user's units, with their uncertainty."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy import special
from scipy.sparse import csr_array

from app.core.arrays import Floats, finite
from app.core.model import LinearModel
from app.core.notes import Note
from app.core.results import whole_if_possible
from app.core.span import Span


class Coefficient(BaseModel):
    name: str
    estimate: float | None = None
    se: float | None = None
    t: float | None = None
    p: float | None = None
    lower: float | None = None
    upper: float | None = None


class FitStatistics(BaseModel):
    n: int | float
    df_residual: int | float
    sigma: float | None
    aic: float | None
    bic: float | None


def has_known_errors(model: LinearModel) -> bool:
    return model.weights is not None and model.weights.kind == "sd"


def fit_statistics(model: LinearModel, position: int) -> FitStatistics:
    """AIC and BIC count σ as a parameter, as R does, unless the errors are known."""
    n, df, sse = model.n, model.final.df[position], model.final.sse[position]
    df_residual = whole_if_possible(max(n - df, 0))
    if sse <= model.final.frames[model.target].rounding_mse * model.total_weight:
        sse = 0.0
    if has_known_errors(model):
        deviance, counted = sse + n * math.log(2 * math.pi), df
    else:
        fitted = n * (math.log(2 * math.pi * sse / n) + 1) if sse and df_residual else math.nan
        deviance, counted = fitted, df + 1
    deviance -= math.nan if model.log_density is None else 2 * model.log_density
    return FitStatistics(
        n=whole_if_possible(n),
        df_residual=df_residual,
        sigma=finite(math.sqrt(sse / df_residual)) if df_residual else None,
        aic=finite(deviance + 2 * counted),
        bic=finite(deviance + math.log(n) * counted),
    )


def error_scale(model: LinearModel, position: int) -> tuple[float, float] | None:
    """σ and the degrees of freedom for t intervals, where they hold."""
    if model.final.inverse_factor is None:
        return None
    if has_known_errors(model):
        return 1.0, math.inf
    statistics = fit_statistics(model, position)
    return None if statistics.sigma is None else (statistics.sigma, statistics.df_residual)


def t_quantile(df: float, level: float) -> float:
    return -float(special.stdtrit(df, (1 - level) / 2))


class RawUnits:
    """Converts from the shifted features that were fitted to the terms that the user wrote."""

    def __init__(self, model: LinearModel) -> None:
        self._model, self._solution = model, model.final
        span = Span(model.features, model.levels)
        self._exact = [span.in_raw_units(f, model.final.frames) for f in model.features]
        entries = [(i, j, _float(v)) for j, own in enumerate(self._exact) for i, v in own.items()]
        rows, columns, values = zip(*entries, strict=True)
        self._matrix = csr_array((values, (rows, columns)), shape=(len(self._exact),) * 2)

    @cached_property
    def dependencies(self) -> Floats:
        """(features, aliased): for each aliased term, 1 there, less its combination of others."""
        null_space = self._solution.null_space
        sizes = np.abs(null_space) * np.maximum(self._solution.spreads, 1)[:, None]
        matters = (sizes > self._solution.slack / 100) | (null_space == 1)
        null_space = np.where(matters, null_space, 0.0)
        raw = self._matrix @ null_space
        raw[np.abs(raw) <= 1e-9 * (abs(self._matrix) @ np.abs(null_space))] = 0
        pivots = raw[self._solution.aliased]
        units = self._matrix.diagonal()[self._solution.aliased]
        normalised: Floats = raw @ (np.linalg.pinv(pivots / units[:, None]) / units)
        return normalised

    def convert(self, shifted: Floats) -> Floats:
        return self._without_aliased(self._matrix @ shifted)

    def estimates(self, position: int) -> Floats:
        """As `convert`, in exact arithmetic: the sums that undo a shift cancel heavily."""
        solution = self._solution
        shifted = solution.coefficients[:, position]
        corrections = (
            np.zeros(len(shifted)) if solution.corrections is None else solution.corrections
        )
        totals = [Fraction(0)] * len(shifted)
        for combination, high, low in zip(self._exact, shifted, corrections, strict=True):
            for i, multiple in combination.items():
                totals[i] += multiple * (Fraction(high) + Fraction(low))
        return self._without_aliased(np.array([[_float(total)] for total in totals]))[:, 0]

    def _without_aliased(self, raw: Floats) -> Floats:
        if not self._solution.aliased:
            return raw
        return raw - self.dependencies @ raw[self._solution.aliased]


def _float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.nan


def coefficients(model: LinearModel, position: int, level: float = 0.95) -> list[Coefficient]:
    units = RawUnits(model)
    estimates = units.estimates(position)
    missing = np.full(len(estimates), np.nan)
    se = t = p = margin = missing
    with np.errstate(all="ignore"):
        if (scale := error_scale(model, position)) and model.final.inverse_factor is not None:
            sigma, df = scale
            se = sigma * np.hypot.reduce(
                units.convert(model.final.inverse_factor), axis=1, initial=0
            )
            t = np.where(se > 0, estimates / se, np.nan)
            p, margin = 2 * special.stdtr(df, -np.abs(t)), t_quantile(df, level) * se
        table = np.c_[estimates, se, t, p, estimates - margin, estimates + margin]
    table[model.final.aliased] = np.nan
    fields = ("estimate", "se", "t", "p", "lower", "upper")
    return [
        Coefficient(name=model.names[i], **dict(zip(fields, map(finite, table[i]), strict=True)))
        for i in model.written_order
    ]


def standardised_paths(model: LinearModel) -> Floats:
    """(features, K): each coefficient times its feature's SD, so that they can be compared."""
    return model.final.coefficients * model.final.spreads[:, None]


def model_notes(model: LinearModel, position: int) -> list[Note]:
    """Why some of a fit's figures are null."""
    statistics = fit_statistics(model, position)
    if not statistics.df_residual:
        message = "There are as many parameters as rows, so nothing is left to measure error with."
        return [Note(code="no_residual_df", message=message)]
    if statistics.sigma == 0:
        return [Note(code="exact_fit", message="The fit is exact, so t, p and AIC do not exist.")]
    return []


def aliased_note(model: LinearModel, most: int = 5) -> Note:
    aliased, dependencies = model.final.aliased, RawUnits(model).dependencies
    parts = []
    for j, dependency in zip(aliased[:most], dependencies.T, strict=False):
        others = [i for i in np.flatnonzero(dependency) if i not in aliased]
        if not others:
            parts.append(f"`{model.names[j]}` is always 0")
        elif len(others) > 6:
            parts.append(f"`{model.names[j]}` is a combination of {len(others):,} earlier terms")
        else:
            terms = [f"{-dependency[i]:.6g}*{model.names[i]}".removeprefix("1*") for i in others]
            total = " + ".join(terms).replace("+ -", "- ").replace("- 1*", "- ")
            parts.append(f"`{model.names[j]}` = `{total}`")
    more = f" (and {len(aliased) - most:,} more)" if len(aliased) > most else ""
    message = (
        f"No estimate for terms that, to rounding, repeat earlier ones: {'; '.join(parts)}{more}."
    )
    return Note(code="aliased", message=message)
