"""The one heavy pass: rows in, a small factor for each group out.

A factor R of rows A satisfies RᵀR = AᵀWA, and its first column is zero below the top. It has no
more rows than A or than columns. If it is square, it is upper triangular.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice

import numpy as np
from scipy.linalg import lapack

from app.core.arrays import Floats, column_norms, is_triangle
from app.core.by_level import ByLevel
from app.core.features import Basis
from app.core.gram import factor_of, gram_of, gram_of_triangle
from app.core.sample import Passes, Sample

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
    return _absorb(np.zeros((p, p), order="F"), stacked)


def _join(*parts: Floats) -> Floats:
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
    mirror, length = rows[:, 0].copy(), column_norms(rows[:, :1])[0]
    mirror[0] += np.copysign(length, mirror[0])
    rows -= np.outer(mirror / (length * abs(mirror[0])), mirror @ rows)
    rows[1:, 0] = 0


def quick_merge(*parts: Floats) -> Floats:
    """As `merge`, by the Gram matrix where that is worth it and harmless."""
    if len(parts) == 1 and is_triangle(parts[0]):
        return parts[0]
    by_gram = factor_of(_total(*map(_gram_of_part, parts))) if _is_worth_a_gram(parts) else None
    return merge(*parts) if by_gram is None else by_gram


def _is_worth_a_gram(parts: Sequence[Floats]) -> bool:
    n, p = sum(map(len, parts)), parts[0].shape[1]
    if len(parts) == 1 and n >= GRAM_LEAST_ROWS // 4 and n > p:
        return True
    # Short parts would each take far more room as a Gram matrix.
    return bool(n > p >= VERY_WIDE and 8 * n >= p * len(parts))


def _gram_of_part(part: Floats) -> Floats:
    return gram_of_triangle(part) if is_triangle(part) else gram_of(part)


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
        grams = [*map(_gram_of_part, parts)]
        for gram in _all_but_one(grams, [*map(_gram_of_part, rest)], _total):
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
    grams = _group_grams(sample, basis, groups, passes)
    found = {group: factor_of(grams.pop(group)) for group in list(grams)}
    factors = {group: factor for group, factor in found.items() if factor is not None}
    if remaining := found.keys() - factors.keys() if found else groups:
        for part in passes.map_parts(partial(_partition_factors, basis, remaining), sample):
            for group, factor in part.items():
                factors[group] = _join(factors[group], factor) if group in factors else factor
    return factors


def _group_grams(
    sample: Sample, basis: Basis, groups: Collection[int], passes: Passes
) -> dict[int, Floats]:
    """Empty where there are too few rows to gain by them, or they would clearly cost digits."""
    width, grams = len(basis.features), dict[int, Floats]()
    least = GRAM_LEAST_ROWS if width < WIDE else 0
    if sample.table.n_rows >= max(least, 1.5 * width * len(groups)):
        for found in passes.map_parts(partial(_partition_grams, basis, groups), sample):
            if found is None:
                return {}
            _add_grams(grams, found.items())
    return grams


def _add_grams(totals: dict[int, Floats], more: Iterable[tuple[int, Floats]]) -> None:
    for group, gram in more:
        totals[group] = np.add(totals[group], gram, out=totals[group]) if group in totals else gram


# These two are pure functions of some rows, so that they can run anywhere and join in any order.
def _partition_grams(
    basis: Basis, groups: Collection[int], sample: Sample
) -> dict[int, Floats] | None:
    """None if the first rows are poorly conditioned. When wide, it costs too much to look."""
    width, grams = len(basis.features), dict[int, Floats]()
    for part in _weighted_blocks(sample, basis, groups):
        is_trial = not grams and width < WIDE and sum(map(len, part.values())) >= 2 * width
        _add_grams(grams, ((group, gram_of(matrix)) for group, matrix in part.items()))
        if is_trial and factor_of(_total(*grams.values())) is None:
            return None
    return grams


def _partition_factors(basis: Basis, groups: Collection[int], sample: Sample) -> dict[int, Floats]:
    factors: dict[int, Floats] = {}
    short: dict[int, list[Floats]] = defaultdict(list)  # rows wait until they fill a square
    for part in _weighted_blocks(sample, basis, groups):
        for group, matrix in part.items():
            if group in factors:
                factors[group] = _absorb(factors[group], matrix)
            elif len(matrix) + sum(map(len, short[group])) >= len(basis.features):
                factors[group] = merge(*short.pop(group), matrix)
            else:
                short[group].append(matrix.copy("F"))
    return factors | {group: _join(*rows) for group, rows in short.items()}


def _weighted_blocks(
    sample: Sample, basis: Basis, groups: Collection[int]
) -> Iterator[dict[int, Floats]]:
    for block, places in sample.sorted_blocks(groups, len(basis.features)):
        matrix = basis.matrix(block)
        if block.weights is not None:
            matrix *= np.sqrt(block.weights)
        yield {group: matrix[:, place].T for group, place in places.items()}
