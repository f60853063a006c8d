"""How far a new row, or the curve itself, may lie from a stored model's value."""

import math
from typing import Literal, NamedTuple

import numpy as np

from app.core.arrays import Floats, column_norms
from app.core.inference import fit_statistics, has_known_errors, t_quantile
from app.core.model import AnyModel

Interval = Literal["prediction", "confidence"]


class Noise(NamedTuple):
    """The SD of a row of weight 1, and the degrees of freedom that it is known to."""

    sigma: float
    df: float


def noise_of(model: AnyModel, position: int) -> Noise | None:
    """A penalised fit takes it from its out-of-fold errors, which hold the penalty's bias too.

    Those errors have variance σ²/(1 - h), and h averages the effective parameters over n.
    """
    statistics = fit_statistics(model, position)
    held_out = model.held_out_mse[position] if model.held_out_mse else None
    if held_out is not None and statistics.df_residual:
        sigma = math.sqrt(held_out * statistics.df_residual / model.n)
        return Noise(sigma, max(statistics.df_residual, model.n / 2))
    if has_known_errors(model) and model.final.inverse_factor is not None:
        return Noise(1.0, math.inf)
    if statistics.sigma is None or statistics.df_residual < 1:
        return None
    return Noise(statistics.sigma, statistics.df_residual)


def margins(
    model: AnyModel, position: int, slopes: Floats, level: float, own_variance: Floats | float
) -> Floats | None:
    """Half the width of each row's t interval, on the fitted scale.

    `own_variance` is the new row's, over σ². It is 0 for an interval on the curve itself.
    """
    noise, robust = noise_of(model, position), model.final.sandwich
    if noise is None:
        return None
    if robust:
        of_curve = column_norms(np.dot(robust.factor.T, slopes)) ** 2
        of_curve += (noise.sigma * column_norms(np.dot(robust.unmeasured.T, slopes))) ** 2
    elif (reach := model.final.reach(slopes, position)) is not None:
        of_curve = noise.sigma**2 * reach
    else:
        return None
    quantile = t_quantile(robust.df if robust else noise.df, level)
    return quantile * np.sqrt(of_curve + noise.sigma**2 * own_variance)
