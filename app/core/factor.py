"""The one heavy pass: rows in, a small triangular factor for each group out.

A factor R of rows A satisfies RᵀR = AᵀWA. It has no more rows than A or than columns, so with more
columns than rows it is a trapezoid the size of the data.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, reduce
from itertools import islice

import numpy as np
from scipy.linalg import bandwidth, lapack

from app.core.arrays import Floats
from app.core.by_level import ByLevel
from app.core.features import Basis
from app.core.gram import factor_of, gram_of
from app.core.sample import Passes, Sample

GRAM_LEAST_ROWS = 1 << 14  # below this, Householder QR takes no time worth saving
QR_BLOCK_ROWS = 4096
WIDE = 64  # columns
VERY_WIDE = 256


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


def quick_merge(*parts: Floats) -> Floats:
    """As `merge`, by the Gram matrix where that is worth it and harmless."""
    by_gram = factor_of(_total(*map(gram_of, parts))) if _is_worth_a_gram(parts) else None
    return merge(*parts) if by_gram is None else by_gram


def _is_worth_a_gram(parts: Sequence[Floats]) -> bool:
    n, p = sum(map(len, parts)), parts[0].shape[1]
    if len(parts) == 1 and n >= GRAM_LEAST_ROWS // 4 and n > p:
        return True
    # Short parts would each take far more room as a Gram matrix.
    return bool(n > p >= VERY_WIDE and 8 * n >= p * len(parts))


def _total(*grams: Floats) -> Floats:
    return reduce(np.add, grams)


def _absorb(factor: Floats, rows: Floats) -> Floats:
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
        for gram in _all_but_one([*map(gram_of, parts)], [*map(gram_of, rest)], _total):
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


def group_factors(
    sample: Sample, basis: Basis, groups: Collection[int], passes: Passes
) -> dict[int, Floats]:
    """The factor of each of `groups` that has rows."""
    if by_level := ByLevel.if_worthwhile(basis, sample.table.n_rows, len(groups)):
        regrouped, labels = by_level.regrouped(sample, groups)
        small = group_factors(regrouped, by_level.small, labels, passes)
        expanded = ((group, by_level.expanded(small, group)) for group in groups)
        return {group: quick_merge(rows) for group, rows in expanded if rows is not None}
    factors: dict[int, Floats] = {}
    for found in passes.map_parts(partial(partition_factors, basis, groups), sample):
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
    short: dict[int, list[Floats]] = defaultdict(list)  # rows wait until they fill a square
    for part in _weighted_blocks(sample, basis, remaining) if remaining else []:
        for group, matrix in part.items():
            if group in factors:
                factors[group] = _absorb(factors[group], matrix)
            elif len(matrix) + sum(map(len, short[group])) >= width:
                factors[group] = merge(*short.pop(group), matrix)
            else:
                short[group].append(matrix.copy("F"))
    return factors | {group: merge(*rows) for group, rows in short.items()}


def _weighted_blocks(
    sample: Sample, basis: Basis, groups: Collection[int]
) -> Iterator[dict[int, Floats]]:
    for block, places in sample.sorted_blocks(groups, len(basis.features)):
        matrix = basis.matrix(block)
        if block.weights is not None:
            matrix *= np.sqrt(block.weights)
        yield {group: matrix[:, place].T for group, place in places.items()}


def _by_gram(sample: Sample, basis: Basis, groups: Collection[int]) -> dict[int, Floats]:
    """Factors for the groups whose Gram matrix allows it."""
    grams: dict[int, Floats] = defaultdict(lambda: np.zeros((len(basis.features),) * 2))
    seen = 0
    for part in _weighted_blocks(sample, basis, groups):
        for group, matrix in part.items():
            grams[group] += gram_of(matrix)
        if not seen:
            seen = sum(map(len, part.values()))
            if seen >= 2 * len(basis.features) and factor_of(_total(*grams.values())) is None:
                return {}
    factors = {group: factor_of(gram) for group, gram in grams.items()}
    return {group: factor for group, factor in factors.items() if factor is not None}
