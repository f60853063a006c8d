"""The natural cubic spline basis, in the coordinates that R's `ns` uses."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # loads `interpolate`, which is slow to import, on first use

from app.core.arrays import Floats


@lru_cache(maxsize=256)
def _basis(knots: tuple[float, ...]) -> Any:
    """Cubic B-splines, less the first, combined so that curvature is zero at both ends."""
    padded = np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3]
    size = len(knots) + 2
    curvature = scipy.interpolate.BSpline(padded, np.eye(size), 3)([knots[0], knots[-1]], nu=2)[
        :, 1:
    ]
    free = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return scipy.interpolate.BSpline(padded, np.vstack([np.zeros(size - 3), free]), 3)


def cubic_pieces(knots: tuple[float, ...], weights: Floats) -> Floats:
    """A weighted sum of the basis: its value and three Taylor coefficients after each knot.

    Shape (knots, 4), in units of the distance between the two boundary knots.
    """
    places = tuple((knot - knots[0]) / (knots[-1] - knots[0]) for knot in knots)
    orders = [_basis(places)(places, nu=nu) @ weights / math.factorial(nu) for nu in range(4)]
    return np.array(orders).T


def natural_spline(x: Floats, knots: tuple[float, ...]) -> Floats:
    """Shape (len(knots) - 1, len(x)). Beyond the boundary knots, each function is a line."""
    low, width = knots[0], knots[-1] - knots[0]
    if width == 0:
        return np.zeros((1, len(x)))
    basis = _basis(tuple((knot - low) / width for knot in knots))
    position = (x - low) / width
    inside = np.clip(position, 0, 1)
    values: Floats = basis(inside)
    if (outside := position != inside).any():
        values[outside] += basis(inside[outside], nu=1) * (position - inside)[outside, None]
    return values.T
