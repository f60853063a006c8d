"""Where a function of one variable, known on a grid, takes given values."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from app.core.arrays import Floats, Integers

EVEN_POINTS = 1_000
STEPS_OUTWARD = 2.0 ** np.arange(-10, 40, 0.25)  # in widths of the range
STEPS_TO_ZERO = 2.0 ** np.r_[-990:-60:10, -60:0:0.125]


def grid_about(low: float, high: float) -> Floats:
    """Even steps over the range; and doubling ones beyond it, and on either side of zero."""
    width, size = high - low or 1.0, max(abs(low), abs(high))
    outward = np.r_[low - width * STEPS_OUTWARD, high + width * STEPS_OUTWARD]
    about_zero = size * np.r_[-STEPS_TO_ZERO, 0, STEPS_TO_ZERO] if size < 1e3 * width else []
    return np.unique(np.r_[np.linspace(low, high, EVEN_POINTS), outward, about_zero])


def monotone_runs(heights: Floats, places: Integers) -> list[Integers]:
    """Cut `places` wherever the curve turns or has no value. Rounding error is no turn."""
    runs, values = [], heights[places]
    for piece in np.split(np.arange(len(places)), np.flatnonzero(np.isnan(values))):
        piece = piece[~np.isnan(values[piece])]
        steps = np.diff(values[piece])
        moving = np.flatnonzero(np.abs(steps) > 1e-13 * np.abs(values[piece[1:]]))
        turns = moving[1:][np.diff(np.sign(steps[moving])) != 0]
        cuts = pairwise([0, *turns, len(piece) - 1]) if len(piece) > 1 else []
        runs += [places[piece[start : end + 1]] for start, end in cuts]
    return runs


def crossings(curve: Callable[[Floats], Floats], x: Floats, y: Floats, wanted: Floats) -> Floats:
    """Where a curve that never turns between the points (x, y) has each value, or NaN."""
    x, y = (x, y) if y[0] <= y[-1] else (x[::-1], y[::-1])
    found, rows = np.full(len(wanted), np.nan), (y[0] <= wanted) & (wanted <= y[-1])
    if rows.any():
        values = wanted[rows]
        after = np.searchsorted(y, values).clip(1, len(y) - 1)
        roots = roots_between(lambda at, own: curve(at) - own, x[after - 1], x[after], values)
        # A step or a pole also changes sign, without taking the value.
        allowed = 1e-6 * (y[after] - y[after - 1]) + 1e-12 * np.abs(values)
        found[rows] = np.where(np.abs(curve(roots) - values) <= allowed, roots, np.nan)
    return found


def roots_between(
    function: Callable[[Floats, Floats], Floats], one: Floats, other: Floats, values: Floats
) -> Floats:
    """For each value, the root of `function(x, value)` between two ends, or NaN if it has none."""
    from scipy.optimize.elementwise import find_root  # too slow to import at start

    ends = np.minimum(one, other), np.maximum(one, other)
    found = find_root(function, ends, args=(values,), maxiter=200)
    roots: Floats = np.where(found.success, found.x, np.nan)
    return roots
