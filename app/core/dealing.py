"""Deal units of rows into test and training sets, and into folds."""

from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.units import WINDOW, Reader, Units, windows

REPAIR_ROUNDS = 8


def random_folds(units: Units, folds: int, seed: int, categories: list[Reader]) -> Integers:
    """Folds of near equal size, such that no level lies within a single fold if it need not."""
    rng, labels = np.random.default_rng([seed, 1]), np.empty(units.count, dtype=np.int16)
    if (sizes := units.sizes) is None:
        for window in windows(units.count):
            size = len(labels[window])
            in_turn = np.tile(np.arange(folds), size // folds + 1)[:size]
            rng.shuffle(in_turn)  # fastest on 8-byte items
            labels[window] = in_turn
    else:
        order = rng.permutation(len(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]
        there_and_back = np.r_[0:folds, folds - 1 : -1 : -1]
        labels[order] = there_and_back[np.arange(len(sizes)) % (2 * folds)]

    def confined(level: Integers, unit: Integers) -> Integers:
        """One unit of each level that has several, all in one fold."""
        sample = np.zeros(level.max() + 1, dtype=np.intp)
        sample[level] = unit
        elsewhere = np.bincount(level, labels[unit] != labels[sample][level])
        stuck: Integers = sample[(elsewhere == 0) & (np.bincount(level) > 1)]
        return stuck

    _repair(labels, units, categories, confined, rng)
    return labels


def random_test(units: Units, fraction: float, seed: int, categories: list[Reader]) -> Mask:
    """About `fraction` of the rows, leaving each level enough training rows to cross-validate."""
    rng, labels = np.random.default_rng([seed, 0]), np.zeros(units.count, dtype=np.int16)
    for window in windows(units.count):
        order = rng.permutation(len(labels[window]))
        taken = round(fraction * len(order))
        if units.sizes is not None:
            running = np.cumsum(units.sizes[window][order])
            taken = int(np.abs(running - fraction * running[-1]).argmin()) + 1
        labels[window][order[: min(max(taken, 1), len(order) - 1)]] = 1

    def needed_in_training(level: Integers, unit: Integers) -> Integers:
        held = labels[unit] == 1
        short = held & (np.bincount(level, ~held) < 2)[level]
        one_of_each: Integers = unit[short][np.unique(level[short], return_index=True)[1]]
        return one_of_each

    _repair(labels, units, categories, needed_in_training, rng)
    is_test: Mask = labels == 1
    return is_test


def _repair(
    labels: Integers,
    units: Units,
    categories: list[Reader],
    misplaced: Callable[[Integers, Integers], Integers],
    rng: np.random.Generator,
) -> None:
    """Swap the labels of misplaced units with those of other units, in place.

    Repairing a plain random deal, where stratifying would replace it, leaves runs with different
    formulas on the same folds unless a level really needs the change.
    """
    pairs = [pair for pair in map(units.pairs, categories) if len(pair[0])]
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
            elsewhere = np.flatnonzero(free[:WINDOW] & (labels[:WINDOW] != label))
            partners = rng.permutation(elsewhere)[: len(leaving)]
            labels[leaving[: len(partners)]], labels[partners] = labels[partners], label
            free[partners] = False


def time_sample(units: Units) -> Floats:
    """All the times, or evenly spaced ones of a huge table."""
    assert units.keys
    every = -(-units.n_rows // WINDOW)
    return np.concatenate([own[::every].copy() for own in units.values(units.keys)])


def test_start(times: Floats, fraction: float) -> float:
    """The time from which rows make up the last `fraction`. Equal times stay together."""
    start = len(times) - min(max(round(fraction * len(times)), 1), len(times) - 1)
    cut = np.partition(times, start)[start]
    return float(cut if cut > times.min() else np.nextafter(cut, np.inf))


def block_starts(times: Floats, folds: int) -> Floats:
    """The first time of blocks 1 to `folds`. Block 0 only trains, and takes the spare rows.

    Needs more distinct times than folds.
    """
    distinct, counts = np.unique(times, return_counts=True)
    size = len(times) // (folds + 1)
    starts = len(times) - size * np.arange(folds, 0, -1)
    cuts = np.searchsorted(np.cumsum(counts), starts, side="right")
    # Heavy ties could empty a block, so push the cuts apart.
    steps = np.arange(1, folds + 1)
    cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(distinct) - 1 - folds) + steps
    firsts: Floats = distinct[cuts]
    return firsts
