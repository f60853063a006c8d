"""The rows to be dealt, in sets that must stay together.

Everything here goes through the table a window at a time, so that a huge one needs only a few bytes
of memory for each row.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Integers, Mask

WINDOW = 1 << 22
RARE = 2_000  # a level with more rows cannot all fall into one fold by chance

Reader = Callable[[slice], NDArray[Any]]  # a value for each row of the table


def windows(n: int) -> Iterator[slice]:
    return (slice(start, min(start + WINDOW, n)) for start in range(0, n, WINDOW))


def tally(parts: Iterable[NDArray[Any]]) -> tuple[NDArray[Any], Integers]:
    """The distinct values of all the parts, sorted, and how often each occurs."""
    found = [_counted(part) for part in parts]
    if len(found) == 1:
        return found[0]
    values, places = np.unique(
        np.concatenate([[], *(own for own, _ in found)]), return_inverse=True
    )
    counts = np.bincount(places, np.concatenate([[], *(own for _, own in found)]))
    return values, counts.astype(np.intp)


def _counted(values: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    if values.dtype != np.int32:
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts
    counts = np.bincount(values)  # a category's codes need no sorting
    return np.flatnonzero(counts), counts[counts > 0]


@dataclass
class Units:
    """Among `rows`, those with the same key are one unit. Without `keys`, each row is its own."""

    rows: Mask
    keys: Reader | None = None

    @cached_property
    def n_rows(self) -> int:
        return int(np.count_nonzero(self.rows))

    @cached_property
    def _distinct(self) -> tuple[NDArray[Any], Integers]:
        assert self.keys
        return tally(self.values(self.keys))

    @property
    def sizes(self) -> Integers | None:
        return self._distinct[1] if self.keys else None

    @property
    def count(self) -> int:
        return len(self._distinct[0]) if self.keys else self.n_rows

    def values(self, read: Reader) -> Iterator[NDArray[Any]]:
        """Those of `rows`, in order."""
        for window in self._windows():
            values = read(window)
            yield values[self.rows[window][: len(values)]]  # a test dataset's rows have no twins

    def spread(self, labels: NDArray[Any], into: NDArray[Any]) -> None:
        """Give each row its unit's label."""
        if not self.keys:
            into[self.rows] = labels
            return
        for window, units in zip(self._windows(), self._numbers(), strict=True):
            into[window][self.rows[window]] = labels[units]

    def pairs(self, read: Reader) -> tuple[Integers, Integers]:
        """The levels of a category that dealing could leave short, and the units that hold them."""
        levels, counts = tally(self.values(read))
        if not self.keys and counts.min() > RARE:
            return np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.intp)
        found = []
        for values, units in zip(self.values(read), self._numbers(), strict=True):
            codes = np.searchsorted(levels, values)
            joined = codes * self.count + units
            found.append(np.unique(joined) if self.keys else joined[counts[codes] <= RARE])
        pairs: tuple[Integers, Integers] = np.divmod(np.unique(np.concatenate(found)), self.count)
        return pairs

    def _numbers(self) -> Iterator[Integers]:
        if self.keys:
            yield from (np.searchsorted(self._distinct[0], own) for own in self.values(self.keys))
            return
        start = 0
        for window in self._windows():
            yield np.arange(start, start := start + int(np.count_nonzero(self.rows[window])))

    def _windows(self) -> Iterator[slice]:
        return (window for window in windows(len(self.rows)) if self.rows[window].any())


def follow_twins(labels: NDArray[Any], twins: Integers, rows: Mask) -> None:
    """Give each of `rows` the label of the first row identical to it."""
    for window in windows(len(twins)):
        first = twins[window]
        np.copyto(labels[window], labels[first], where=rows[window] & rows[first])
