"""Find rows that are copies of each other, so that splits can keep them together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Integers

_MIX = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_ROWS = 1 << 15


def find_twins(columns: Sequence[NDArray[Any]]) -> Integers | None:
    """For each row, the first row identical to it. None if repeats are absent or mere chance."""
    for some in columns[:4], columns:  # a few columns usually tell all rows apart
        hashes = _row_hashes(some)
        ordered = np.sort(hashes)
        if not (ordered[1:] == ordered[:-1]).any():
            return None
    _, first, inverse, copies = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    repeated_pairs = float((copies * (copies - 1.0)).sum() / 2)
    if repeated_pairs <= 3 * _pairs_by_chance(columns, slice(None), len(hashes)):
        return None
    # Columns that move together repeat more often than independent ones would. So a table also
    # counts as coarse if its distinct rows could collide, and its repeats are spread as by chance.
    could_collide = _pairs_by_chance(columns, np.sort(first), len(first)) >= 0.5
    if could_collide and not _has_spike(np.bincount(copies)):
        return None
    twins: Integers = first[inverse]
    return twins


def _has_spike(rows_seen: Integers) -> bool:
    """Whether too many rows occur exactly k times, as when part of a table is pasted in again.

    By chance, counts are a mixture of Poisson laws, so that k f(k)² ≤ (k + 1) f(k - 1) f(k + 1).
    """
    counts = np.r_[rows_seen, 0].astype(float)
    k, noise = np.arange(2, len(counts) - 1), np.sqrt(counts)
    least, most = np.maximum(counts - 2 * noise, 0), counts + noise + 1
    return bool((k * least[k] ** 2 > (k + 1) * most[k - 1] * most[k + 1]).any())


def _row_hashes(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for start in range(0, len(hashes), _BLOCK_ROWS):
        part = hashes[start : start + _BLOCK_ROWS]
        for column in columns:
            # Adding zero turns codes into floats, and -0.0 into 0.0.
            part ^= (column[start : start + _BLOCK_ROWS] + 0.0).view(np.uint64)
            part ^= part >> np.uint64(32)
            part *= _MIX
            part ^= part >> np.uint64(29)
    return hashes


def _pairs_by_chance(columns: Sequence[NDArray[Any]], rows: slice | Integers, n: int) -> float:
    """Expected identical pairs among `rows`, were the columns independent."""
    pairs = expected = n * (n - 1) / 2
    for column in columns:
        if expected < 0.1:
            break
        counts = np.unique(column[rows], return_counts=True)[1]
        expected *= float((counts * (counts - 1.0)).sum() / 2) / pairs
    return expected
