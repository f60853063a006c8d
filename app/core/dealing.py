"""Deal rows into test and training sets, and into folds.

Arrays here have one entry for each row being dealt. `units` numbers, from 0, the sets of rows
that must stay together; None means that each row stands alone.
"""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats, Integers, Mask

REPAIR_ROUNDS = 8


def dense_ranks(ids: Integers) -> Integers:
    """Renumber ids as 0, 1, 2, … in their order, without sorting."""
    present = np.zeros(ids.max() + 1, dtype=bool)
    present[ids] = True
    ranks: Integers = (np.cumsum(present) - 1)[ids]
    return ranks


def random_folds(
    n: int, units: Integers | None, folds: int, seed: int, categories: list[Integers]
) -> Integers:
    """Folds of near equal size, such that no level lies within a single fold if it need not."""
    rng = np.random.default_rng([seed, 1])
    if units is None:
        in_turn = np.tile(np.arange(folds), n // folds + 1)[:n]
        rng.shuffle(in_turn)  # fastest on 8-byte items
        labels = in_turn.astype(np.int16)
    else:
        sizes = np.bincount(units)
        order = rng.permutation(len(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]
        there_and_back = np.r_[0:folds, folds - 1 : -1 : -1]
        labels = np.empty(len(sizes), dtype=np.int16)
        labels[order] = there_and_back[np.arange(len(sizes)) % (2 * folds)]

    def confined(level: Integers, unit: Integers) -> Integers:
        """One unit of each level that has several, all in one fold."""
        sample = np.zeros(level.max() + 1, dtype=np.intp)
        sample[level] = unit
        elsewhere = np.bincount(level, labels[unit] != labels[sample][level])
        stuck: Integers = sample[(elsewhere == 0) & (np.bincount(level) > 1)]
        return stuck

    _repair(labels, units, categories, confined, rng)
    return labels if units is None else labels[units]


def random_test(
    n: int, units: Integers | None, fraction: float, seed: int, categories: list[Integers]
) -> Mask:
    """About `fraction` of the rows, leaving each level enough training rows to cross-validate."""
    rng = np.random.default_rng([seed, 0])
    sizes: Integers = np.ones(n, dtype=np.int8) if units is None else np.bincount(units)
    order = rng.permutation(len(sizes))
    if units is None:
        taken = round(fraction * n)
    else:
        taken = int(np.abs(np.cumsum(sizes[order]) - fraction * n).argmin()) + 1
    labels = np.zeros(len(sizes), dtype=np.int16)
    labels[order[: min(max(taken, 1), len(sizes) - 1)]] = 1

    def needed_in_training(level: Integers, unit: Integers) -> Integers:
        held = labels[unit] == 1
        short = held & (np.bincount(level, ~held) < 2)[level]
        one_of_each: Integers = unit[short][np.unique(level[short], return_index=True)[1]]
        return one_of_each

    _repair(labels, units, categories, needed_in_training, rng)
    is_test: Mask = (labels if units is None else labels[units]) == 1
    return is_test


def _repair(
    labels: Integers,
    units: Integers | None,
    categories: list[Integers],
    misplaced: Callable[[Integers, Integers], Integers],
    rng: np.random.Generator,
) -> None:
    """Swap the labels of misplaced units with those of other units, in place.

    Repairing a plain random deal, where stratifying would replace it, leaves runs with different
    formulas on the same folds unless a level really needs the change.
    """
    pairs = [_level_unit_pairs(codes, units) for codes in categories]
    if not pairs:
        return
    free = np.ones(len(labels), dtype=bool)
    for _ in range(REPAIR_ROUNDS):
        movers = np.unique(np.concatenate([misplaced(*pair) for pair in pairs]))
        if not len(movers):
            return
        free[movers] = False
        for level, unit in pairs:
            free[unit[(np.bincount(level) <= 2)[level]]] = False
        for label in np.unique(labels[movers]):
            leaving = movers[labels[movers] == label]
            partners = rng.permutation(np.flatnonzero(free & (labels != label)))[: len(leaving)]
            labels[leaving[: len(partners)]], labels[partners] = labels[partners], label
            free[partners] = False


def _level_unit_pairs(codes: Integers, units: Integers | None) -> tuple[Integers, Integers]:
    if units is None:
        return codes, np.arange(len(codes))
    pairs: tuple[Integers, Integers] = np.divmod(
        np.unique(codes.astype(np.int64) * len(units) + units), len(units)
    )
    return pairs


def latest_rows(times: Floats, fraction: float) -> Mask:
    """The last `fraction` of the rows by time. Equal times stay together."""
    start = len(times) - min(max(round(fraction * len(times)), 1), len(times) - 1)
    cut = np.partition(times, start)[start]
    latest: Mask = times >= cut if cut > times.min() else times > cut
    return latest


def forward_blocks(times: Floats, folds: int) -> Integers:
    """Blocks 0 to `folds` in time order. Block 0 only trains, and takes the spare rows.

    Needs more distinct times than folds.
    """
    distinct, counts = np.unique(times, return_counts=True)
    size = len(times) // (folds + 1)
    starts = len(times) - size * np.arange(folds, 0, -1)
    cuts = np.searchsorted(np.cumsum(counts), starts, side="right")
    # Heavy ties could empty a block, so push the cuts apart.
    steps = np.arange(1, folds + 1)
    cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(distinct) - 1 - folds) + steps
    return np.searchsorted(distinct[cuts], times, side="right")
