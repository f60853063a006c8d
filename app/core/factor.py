"""Factors, which stand in for rows, and how they are merged.

A factor R of rows A satisfies RᵀR = AᵀWA, and its first column is zero below the top. It has no
more rows than A or than columns. If it is square, it is upper triangular.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.linalg import blas, lapack

from app.core.arrays import Floats, is_triangle
from app.core.gram import factor_of, gram_of, total_of

GRAM_LEAST_ROWS = 1 << 14  # below this, Householder QR takes no time worth saving
QR_BLOCK_ROWS = 4096
WIDE = 64  # columns
VERY_WIDE = 256


def merge(*parts: Floats) -> Floats:
    """The factor of the parts' rows together. Parts may be factors or plain rows."""
    p = parts[0].shape[1]
    if p >= WIDE and all(map(is_triangle, parts)):  # LAPACK can then skip their zeros
        factor = np.array(parts[0], order="F")
        for other in parts[1:]:
            factor = lapack.dtpqrt(p, 32, factor, other, 1)[0]
        return factor
    stacked = parts[0] if len(parts) == 1 else np.concatenate(parts)
    n = len(stacked)
    if n <= p:
        return np.triu(lapack.dgeqrf(stacked, lwork=32 * p)[0]) if n else stacked
    return absorb(np.zeros((p, p), order="F"), stacked)


def join_parts(*parts: Floats) -> Floats:
    """As `merge`, but wide rows that fill no square are only stacked: QR would save no room."""
    if (p := parts[0].shape[1]) < VERY_WIDE or all(map(is_triangle, parts)):
        return merge(*parts)
    if sum(map(len, parts)) >= p:
        return quick_merge(*parts)
    rows = np.concatenate(parts)
    clear_first_column(rows)
    return rows


def clear_first_column(rows: Floats) -> None:
    """Below its top, in place, by one reflection."""
    mirror = rows[:, 0].copy()
    length = blas.dnrm2(mirror)  # squares nothing, so it cannot overflow
    mirror[0] += np.copysign(length, mirror[0])
    rows -= np.outer(mirror / length, mirror / abs(mirror[0]) @ rows)
    rows[1:, 0] = 0


def quick_merge(*parts: Floats) -> Floats:
    """As `merge`, by the Gram matrix where that is worth it and harmless."""
    if len(parts) == 1 and is_triangle(parts[0]):
        return parts[0]
    by_gram = factor_of(total_of(*map(gram_of, parts))) if _is_worth_a_gram(parts) else None
    return merge(*parts) if by_gram is None else by_gram


def _is_worth_a_gram(parts: Sequence[Floats]) -> bool:
    n, p = sum(map(len, parts)), parts[0].shape[1]
    if len(parts) == 1 and n >= GRAM_LEAST_ROWS // 4 and n > p:
        return True
    # Short parts would each take far more room as a Gram matrix.
    return bool(n > p >= VERY_WIDE and 8 * n >= p * len(parts))


def absorb(factor: Floats, rows: Floats) -> Floats:
    """Update a square factor, in place, with more rows."""
    p = len(factor)
    panel = min(p, 8 if p < 256 else 32)
    for start in range(0, len(rows), QR_BLOCK_ROWS):
        factor = lapack.dtpqrt(0, panel, factor, rows[start : start + QR_BLOCK_ROWS], 1)[0]
    return factor


def leave_each_out(parts: Sequence[Floats], *rest: Floats) -> Iterator[Floats]:
    """For each part in turn, the factor of all the others and of `rest`."""
    done = 0
    if len(parts) > 2 and _is_worth_a_gram([*parts[1:], *rest]):
        grams = [*map(gram_of, parts)]
        for gram in _all_but_one(grams, [*map(gram_of, rest)], total_of):
            if (factor := factor_of(gram)) is None:
                break
            yield factor
            done += 1
    if done < len(parts):
        yield from islice(_all_but_one(parts, rest, merge), done, None)


def _all_but_one(
    parts: Sequence[Floats], rest: Sequence[Floats], join: Callable[..., Floats]
) -> Iterator[Floats]:
    """Halving needs only 2k joins."""
    if len(parts) <= 1:
        yield from rest
        return
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from _all_but_one(first, [join(*rest, *second)], join)
    yield from _all_but_one(second, [join(*rest, *first)], join)
