"""The one heavy pass: rows in, a small triangular factor for each group out.

A factor R of rows A satisfies RᵀR = AᵀWA. It has no more rows than A or than columns, so with more
columns than rows it is a trapezoid the size of the data.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import bandwidth, lapack

from app.core.arrays import Floats
from app.core.by_level import ByLevel
from app.core.features import Basis
from app.core.sample import Passes, Sample

# Rounding a Gram matrix moves every quadratic form by a relative eps x its condition number, and
# sums of such matrices keep that bound. So under this limit, ten digits are certain.
GRAM_CONDITION_LIMIT = 1e6
GRAM_LEAST_ROWS = 1 << 14  # below this, Householder QR takes no time worth saving
QR_BLOCK_ROWS = 4096
WIDE = 64  # columns


def merge(*parts: Floats) -> Floats:
    """The factor of the parts' rows together. Parts may be factors or plain rows."""
    p = parts[0].shape[1]
    if p >= WIDE and all(map(_is_triangle, parts)):  # LAPACK can then skip their zeros
        factor = np.array(parts[0], order="F")
        for other in parts[1:]:
            factor = lapack.dtpqrt(p, 32, factor, other, 1)[0]
        return factor
    stacked = parts[0] if len(parts) == 1 else np.concatenate(parts)
    n = len(stacked)
    if n <= p:
        return np.triu(lapack.dgeqrf(stacked, lwork=32 * p)[0]) if n else stacked
    return _absorb(np.zeros((p, p), order="F"), stacked)


def _is_triangle(part: Floats) -> bool:
    return len(part) == part.shape[1] and not bandwidth(part)[0]


def quick_factor(rows: Floats) -> Floats:
    """As `merge`, by the Gram matrix where that is worth it and harmless."""
    by_gram = _cholesky(np.dot(rows.T, rows)) if len(rows) >= GRAM_LEAST_ROWS // 4 else None
    return merge(rows) if by_gram is None else by_gram


def _absorb(factor: Floats, rows: Floats) -> Floats:
    """Update a square factor, in place, with more rows."""
    p = len(factor)
    panel = min(p, 8 if p < 256 else 32)
    for start in range(0, len(rows), QR_BLOCK_ROWS):
        factor = lapack.dtpqrt(0, panel, factor, rows[start : start + QR_BLOCK_ROWS], 1)[0]
    return factor


def leave_each_out(parts: Sequence[Floats], rest: Floats | None = None) -> Iterator[Floats]:
    """For each part in turn, the factor of all the others. Halving needs only 2k merges."""
    outside = [] if rest is None else [rest]
    if len(parts) <= 1:
        yield from outside
        return
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from leave_each_out(first, merge(*outside, *second))
    yield from leave_each_out(second, merge(*outside, *first))


def group_factors(
    sample: Sample,
    basis: Basis,
    groups: Collection[int],
    passes: Passes,
    progress: tuple[float, float] | None = None,
) -> dict[int, Floats]:
    """The factor of each of `groups` that has rows."""
    if by_level := ByLevel.if_worthwhile(basis, sample.table.n_rows, len(groups)):
        regrouped, labels = by_level.regrouped(sample, groups)
        small = group_factors(regrouped, by_level.small, labels, passes, progress)
        expanded = ((group, by_level.expanded(small, group)) for group in groups)
        return {group: merge(rows) for group, rows in expanded if rows is not None}
    factors: dict[int, Floats] = {}
    for found in passes.map_parts(partial(partition_factors, basis, groups), sample, progress):
        for group, factor in found.items():
            factors[group] = merge(factors[group], factor) if group in factors else factor
    return factors


def partition_factors(basis: Basis, groups: Collection[int], sample: Sample) -> dict[int, Floats]:
    """A pure function of some rows, so that it can run anywhere and merge in any order."""
    width = len(basis.features)
    factors: dict[int, Floats] = {}
    least = GRAM_LEAST_ROWS if width < WIDE else 0
    if sample.table.n_rows >= max(least, 2 * width * len(groups)):
        factors = _by_gram(sample, basis, groups)
    remaining = [group for group in groups if group not in factors] if factors else groups
    for part in _weighted_blocks(sample, basis, remaining) if remaining else []:
        for group, matrix in part.items():
            factor = factors.get(group)
            if factor is None:
                factors[group] = merge(matrix)
            else:
                factors[group] = (_absorb if len(factor) == width else merge)(factor, matrix)
    return factors


def _weighted_blocks(
    sample: Sample, basis: Basis, groups: Collection[int]
) -> Iterator[dict[int, Floats]]:
    for block, places in sample.sorted_blocks(groups, len(basis.features)):
        matrix = basis.matrix(block)
        if block.weights is not None:
            matrix *= np.sqrt(block.weights)
        yield {group: matrix[:, place].T for group, place in places.items()}


def _by_gram(sample: Sample, basis: Basis, groups: Collection[int]) -> dict[int, Floats]:
    """Factors by Cholesky, which is faster, for the groups where that is provably harmless."""
    grams: dict[int, Floats] = defaultdict(lambda: np.zeros((len(basis.features),) * 2))
    seen = 0
    for part in _weighted_blocks(sample, basis, groups):
        for group, matrix in part.items():
            grams[group] += np.dot(matrix.T, matrix)  # unlike `@`, always lets other threads run
        if not seen:
            seen = sum(map(len, part.values()))
            if seen >= 2 * len(basis.features) and _cholesky(np.sum([*grams.values()], 0)) is None:
                return {}
    factors = {group: _cholesky(gram) for group, gram in grams.items()}
    return {group: factor for group, factor in factors.items() if factor is not None}


def _cholesky(gram: Floats) -> Floats | None:
    norms = np.sqrt(gram.diagonal())
    if not 0 < norms.sum() < np.inf:
        return None
    live = np.flatnonzero(norms)  # a level may be absent here; its zero column is exact
    scaled = gram[np.ix_(live, live)] / np.outer(norms[live], norms[live])
    upper, failed = lapack.dpotrf(scaled)
    if (
        failed
        or not lapack.dpocon(upper, np.abs(scaled).sum(0).max())[0] * GRAM_CONDITION_LIMIT > 1
    ):
        return None
    factor = np.zeros(gram.shape, order="F")
    factor[np.ix_(live, live)] = upper * norms[live]
    return factor
