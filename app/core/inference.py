"""A stored model's coefficients in the user's units, with their uncertainty."""

import math

import numpy as np
from pydantic import BaseModel
from scipy import special

from app.core.arrays import Floats, finite
from app.core.model import AnyModel, LinearModel
from app.core.notes import Note
from app.core.raw_units import RawUnits
from app.core.results import whole_if_possible
from app.errors import listing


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


def has_known_errors(model: AnyModel) -> bool:
    return model.weights is not None and model.weights.kind == "sd"


def fit_statistics(model: AnyModel, position: int) -> FitStatistics:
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


def error_scale(model: AnyModel, position: int) -> tuple[float, float] | None:
    """σ and the degrees of freedom for t intervals, where they hold."""
    if model.final.inverse_factor is None:
        return None
    if has_known_errors(model):
        return 1.0, math.inf
    statistics = fit_statistics(model, position)
    return None if statistics.sigma is None else (statistics.sigma, statistics.df_residual)


def t_quantile(df: float, level: float) -> float:
    return -float(special.stdtrit(df, (1 - level) / 2))


def stated(model: AnyModel, position: int) -> tuple[Floats, Floats | None]:
    """The estimates and the inverse factor, for the parameters as users name them."""
    solution = model.final
    if solution.stated is not None:
        return solution.stated[:, position].copy(), None
    if not isinstance(model, LinearModel):
        return solution.coefficients[:, position], solution.inverse_factor
    units, factor = RawUnits(model.features, model.levels, solution), solution.inverse_factor
    return units.estimates(position), None if factor is None else units.convert(factor)


def coefficients(model: AnyModel, position: int, level: float = 0.95) -> list[Coefficient]:
    estimates, covariance_factor = stated(model, position)
    missing = np.full(len(estimates), np.nan)
    se = t = p = margin = missing
    with np.errstate(all="ignore"):
        if (scale := error_scale(model, position)) and covariance_factor is not None:
            sigma, df = scale
            se = sigma * np.hypot.reduce(covariance_factor, axis=1, initial=0)
            se[model.final.undetermined + model.final.fixed] = np.nan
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


def model_notes(model: AnyModel, position: int) -> list[Note]:
    """Why some of a fit's figures are null."""
    solution, statistics = model.final, fit_statistics(model, position)
    if solution.undetermined and solution.stated is None:
        names = listing(model.names[i] for i in solution.undetermined)
        message = f"The data do not determine {names}, so no SE is given; `bounds` can fix a value."
        return [Note(code="not_identifiable", message=message)]
    if not statistics.df_residual:
        message = "There are as many parameters as rows, so nothing is left to measure error with."
        return [Note(code="no_residual_df", message=message)]
    if statistics.sigma == 0:
        return [Note(code="exact_fit", message="The fit is exact, so t, p and AIC do not exist.")]
    return []


def aliased_note(model: LinearModel, most: int = 5) -> Note:
    aliased, dependencies = (
        model.final.aliased,
        RawUnits(model.features, model.levels, model.final).dependencies,
    )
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
