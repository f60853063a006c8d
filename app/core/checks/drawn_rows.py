"""Choose the rows that a chart of a large table draws: an even sample, and the extremes."""

from collections.abc import Iterable

import numpy as np

from app.core.arrays import Floats, Integers, Mask

DRAWN_ROWS = 2_000
EXTREME_ROWS = 50  # for each measure


def in_sample(rows: Integers, n_rows: int) -> Mask:
    """About `DRAWN_ROWS` of `n_rows`, whatever block they are asked about in."""
    scattered = rows.astype(np.uint32) * np.uint32(2654435761)  # the golden ratio spreads evenly
    chosen: Mask = scattered <= min(DRAWN_ROWS / n_rows, 1) * 2.0**32
    return chosen


def highest(measures: Iterable[Floats], most: int = EXTREME_ROWS) -> Integers:
    """The places of each measure's highest values. NaN counts as highest."""
    places = [
        np.argpartition(own, -most)[-most:] if len(own) > most else np.arange(len(own))
        for own in measures
    ]
    return np.unique(np.concatenate(places))
