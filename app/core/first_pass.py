"""The one heavy pass: rows in, a small factor for each group out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial

import numpy as np

from app.core.arrays import Floats
from app.core.by_level import ByLevel
from app.core.factor import GRAM_LEAST_ROWS, WIDE, absorb, join_parts, merge, quick_merge
from app.core.features import Basis
from app.core.gram import factor_of, gram_of, total_of
from app.core.sample import Passes, Sample

LONG_PASS = 40  # rows for each column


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
    by_qr = found.keys() - factors.keys() if found else groups
    if by_qr:
        for part in passes.map_parts(partial(_partition_factors, basis, by_qr), sample):
            for group, factor in part.items():
                factors[group] = join_parts(factors[group], factor) if group in factors else factor
    return factors


def _group_grams(
    sample: Sample, basis: Basis, groups: Collection[int], passes: Passes
) -> dict[int, Floats]:
    """Empty where there are too few rows to gain by them, or they would clearly cost digits."""
    width, grams = len(basis.features), dict[int, Floats]()
    least, n_rows = GRAM_LEAST_ROWS if width < WIDE else 0, sample.table.n_rows
    # Each partition holds a matrix for every group: keep those within twice the room of its rows.
    gram_rows = width * len(groups)
    if n_rows >= max(least, 1.5 * gram_rows) and gram_rows <= 2 * passes.partition_rows(n_rows):
        for found in passes.map_parts(partial(_partition_grams, basis, groups), sample):
            if found is None:
                return {}
            _add_grams(grams, found.items())
    return grams


def _add_grams(totals: dict[int, Floats], more: Iterable[tuple[int, Floats]]) -> None:
    for group, gram in more:
        if group in totals:
            totals[group] += gram
        else:
            totals[group] = gram


# These two are pure functions of some rows, so that they can run anywhere and join in any order.
def _partition_grams(
    basis: Basis, groups: Collection[int], sample: Sample
) -> dict[int, Floats] | None:
    """None if the first block is poorly conditioned, which saves a long pass that would fail."""
    width, grams = len(basis.features), dict[int, Floats]()
    is_long = sample.table.n_rows >= LONG_PASS * width
    for number, part in enumerate(_weighted_blocks(sample, basis, groups)):
        _add_grams(grams, ((group, gram_of(matrix)) for group, matrix in part.items()))
        can_tell = number == 0 and sum(map(len, part.values())) >= 2 * width
        if is_long and can_tell and factor_of(total_of(*grams.values())) is None:
            return None
    return grams


def _partition_factors(basis: Basis, groups: Collection[int], sample: Sample) -> dict[int, Floats]:
    factors: dict[int, Floats] = {}
    short: dict[int, list[Floats]] = defaultdict(list)  # rows wait until they fill a square
    for part in _weighted_blocks(sample, basis, groups):
        for group, matrix in part.items():
            if group in factors:
                factors[group] = absorb(factors[group], matrix)
            elif len(matrix) + sum(map(len, short[group])) >= len(basis.features):
                factors[group] = merge(*short.pop(group), matrix)
            else:
                short[group].append(matrix.copy("F"))
    return factors | {group: join_parts(*rows) for group, rows in short.items()}


def _weighted_blocks(
    sample: Sample, basis: Basis, groups: Collection[int]
) -> Iterator[dict[int, Floats]]:
    for block, places in sample.sorted_blocks(groups, len(basis.features)):
        matrix = basis.matrix(block)
        if block.weights is not None:
            matrix *= np.sqrt(block.weights)
        yield {group: matrix[:, place].T for group, place in places.items()}
