"""A stored model's coefficients in the user's units, with their uncertainty."""

import math

import numpy as np
from pydantic import BaseModel
from scipy import special

from app.core.arrays import Floats, finite, lengths
from app.core.model import AnyModel, LinearModel
from app.core.notes import Note, counted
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
    reduced_chi2: float | None


def has_known_errors(model: AnyModel) -> bool:
    return model.weights is not None and model.weights.kind == "sd"


def fit_statistics(model: AnyModel, position: int) -> FitStatistics:
    """AIC and BIC count σ as a parameter, as R does, unless the errors are known."""
    n, df, sse = model.n, model.final.df[position], model.final.sse[position]
    df_residual = whole_if_possible(max(n - df, 0))
    if sse <= model.final.frames[model.target].rounding_mse * model.total_weight:
        sse = 0.0
    if has_known_errors(model):
        deviance, size = sse + n * math.log(2 * math.pi), df
    else:
        fitted = n * (math.log(2 * math.pi * sse / n) + 1) if sse and df_residual else math.nan
        deviance, size = fitted, df + 1
    deviance -= math.nan if model.log_density is None else 2 * model.log_density
    return FitStatistics(
        n=whole_if_possible(n),
        df_residual=df_residual,
        sigma=finite(math.sqrt(sse / df_residual)) if df_residual else None,
        aic=finite(deviance + 2 * size),
        bic=finite(deviance + math.log(n) * size),
        reduced_chi2=finite(sse / df_residual) if has_known_errors(model) and df_residual else None,
    )


def standard_errors(model: AnyModel, position: int) -> tuple[Floats, float] | None:
    """With their degrees of freedom. They hold only at the optimum of least squares."""
    solution, statistics = model.final, fit_statistics(model, position)
    if solution.inverse_factor is None or solution.stated is not None:
        return None
    units = None
    if isinstance(model, LinearModel):
        units = RawUnits(model.features, model.levels, solution)

    def sizes(factor: Floats) -> Floats:
        return lengths((units.convert(factor) if units else factor).T)

    classical = sizes(solution.inverse_factor)
    if robust := solution.sandwich:
        se = sizes(robust.factor) * bool(statistics.sigma)
        return np.where(sizes(robust.unmeasured) > 1e-6 * classical, np.nan, se), robust.df
    if has_known_errors(model):
        return classical, math.inf
    if statistics.sigma is None:
        return None
    return statistics.sigma * classical, statistics.df_residual


def t_quantile(df: float, level: float) -> float:
    return -float(special.stdtrit(df, (1 - level) / 2))


def stated(model: AnyModel, position: int) -> Floats:
    """The estimates, for the parameters as users name them."""
    if model.final.stated is not None:
        return model.final.stated[:, position].copy()
    if not isinstance(model, LinearModel):
        return model.final.coefficients[:, position]
    return RawUnits(model.features, model.levels, model.final).estimates(position)


def coefficients(model: AnyModel, position: int, level: float = 0.95) -> list[Coefficient]:
    estimates = stated(model, position)
    missing = np.full(len(estimates), np.nan)
    se = t = p = margin = missing
    with np.errstate(all="ignore"):
        if errors := standard_errors(model, position):
            se, df = errors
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
    if solution.sandwich and (count := solution.sandwich.unmeasured.shape[1]):
        message = (
            f"HC3 leaves out {counted(count, 'row')} of leverage 1, such as a level's only row; "
            "the terms that rest on such a row have no SE."
        )
        return [Note(code="leverage_one", message=message)]
    return []


def aliased_note(model: LinearModel, most: int = 5) -> Note:
    aliased = model.final.aliased
    dependencies = RawUnits(model.features, model.levels, model.final).dependencies
    parts = []
    for j, dependency in zip(aliased[:most], dependencies.T, strict=False):
        others = [i for i in np.flatnonzero(dependency) if i not in aliased]
        if np.isnan(dependency).any():
            parts.append(f"`{model.names[j]}` is a combination of earlier terms")
        elif not others:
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
