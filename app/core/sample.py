"""The rows of a run, read in blocks, and the way that passes over them are shared out."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Floats, Integers
from app.core.formula.expressions import columns_in, evaluate
from app.core.formula.grammar import expression
from app.core.rows import row_weights
from app.core.spec import Weights
from app.core.table import Column, RowSelection, Table
from app.core.units import windows

T = TypeVar("T")
BLOCK_CELLS = 1 << 19
PARTITION_ROWS = (1 << 14, 1 << 20)  # least and most


@dataclass
class Block:
    """Some rows of a table. `cache` lets candidates share what is computed from them."""

    table: Table
    rows: RowSelection
    size: int
    weight_rule: Weights | None = None
    cache: dict[Any, Any] = field(default_factory=dict)

    def values(self, text: str) -> NDArray[Any]:
        """Numbers, or the codes of a text column."""
        values: NDArray[Any] = evaluate(expression(text), self.table, self.rows)
        return values

    @cached_property
    def weights(self) -> Floats | None:
        return row_weights(self.weight_rule, self.table, self.rows) if self.weight_rule else None

    @property
    def precisions(self) -> Floats | float:
        """The weights that say how exact a row is, and not how often it occurs."""
        return 1.0 if self.weights is None or self._is_counted else self.weights

    @property
    def counts(self) -> Floats | float:
        return self.weights if self.weights is not None and self._is_counted else 1.0

    @property
    def _is_counted(self) -> bool:
        return self.weight_rule is not None and self.weight_rule.kind == "count"

    @cached_property
    def row_numbers(self) -> Integers:
        if isinstance(self.rows, slice):
            return np.arange(*self.rows.indices(self.table.n_rows))
        return self.rows

    def total(self, values: Floats) -> Floats:
        """The weighted sum along the last axis."""
        total: Floats = values.sum(axis=-1) if self.weights is None else values @ self.weights
        return total


class Scattered(Block):
    """Rows from all over a table. They are slow to gather, so each expression is read once."""

    def values(self, text: str) -> NDArray[Any]:
        if text not in self.cache:
            self.cache[text] = super().values(text)
        values: NDArray[Any] = self.cache[text]
        return values

    def only(self, rows: Integers) -> "Scattered":
        """`rows` are some of these, in the same order."""
        if len(rows) == self.size:
            return self
        return Scattered(self.table, rows, len(rows), self.weight_rule)


@dataclass(frozen=True)
class Sample:
    """`group` is fixed for every row before any pass, so partitions cannot change a result."""

    table: Table
    group: Integers
    weights: Weights | None

    def blocks(
        self, groups: Collection[int], width: int, rows: range | None = None
    ) -> Iterator[Block]:
        """The rows in `groups`, in blocks that keep `width` columns of them small."""
        for window in self._windows(rows or range(self.table.n_rows), width):
            inside = self._inside(groups, window)
            size = int(np.count_nonzero(inside))
            if size == len(inside):
                yield Block(self.table, window, size, self.weights)
            elif size:
                yield Block(self.table, np.flatnonzero(inside) + window.start, size, self.weights)

    def sorted_blocks(
        self, groups: Collection[int], width: int
    ) -> Iterator[tuple[Block, dict[int, slice]]]:
        """Like `blocks`, with each block's rows sorted by group, and where each group lies."""
        for block in self.blocks(groups, width):
            labels = self.group[block.rows]
            if labels.min() == labels.max():
                yield block, {int(labels[0]): slice(None)}
                continue
            by_group = block.row_numbers[np.argsort(labels, kind="stable")]
            edges = [0, *np.cumsum(np.bincount(labels)).tolist()]
            places = {g: slice(a, b) for g, (a, b) in enumerate(pairwise(edges)) if b > a}
            yield Block(self.table, by_group, block.size, self.weights), places

    def block_of(self, rows: Integers) -> Scattered:
        return Scattered(self.table, rows, len(rows), self.weights)

    def some_rows(self, groups: Collection[int], most: int) -> Integers:
        """Row numbers in order: all of those in `groups`, or a seeded sample of about `most`."""
        rows = [np.zeros(0, dtype=np.intp)]
        if (count := self.count(groups)) <= most:
            return np.concatenate(rows + [block.row_numbers for block in self.blocks(groups, 1)])
        rng, share = np.random.default_rng(0), most / count
        for block in self.blocks(groups, 1):
            chosen = np.sort(rng.choice(block.size, round(share * block.size), replace=False))
            rows.append(
                block.rows.start + chosen if isinstance(block.rows, slice) else block.rows[chosen]
            )
        return np.concatenate(rows)

    def subsample(self, groups: Collection[int], most: int, names: list[str]) -> "Sample":
        return self.copy_of(self.some_rows(groups, most), names)

    def copy_of(self, rows: Integers, names: list[str]) -> "Sample":
        """Some rows in memory, as group 0, with the columns that are named or weigh."""
        names = names + (
            columns_in(expression(self.weights.value), self.table) if self.weights else []
        )
        own = {name: self.table.columns[name] for name in names}
        columns = {n: Column(c.summary, c.read(rows), c.load_levels) for n, c in own.items()}
        return Sample(Table(len(rows), columns), np.zeros(len(rows), np.int16), self.weights)

    def count(self, groups: Collection[int]) -> int:
        parts = windows(self.table.n_rows)
        return sum(int(np.count_nonzero(self._inside(groups, own))) for own in parts)

    def nth_rows(self, groups: Collection[int], places: Integers) -> Integers:
        """The row numbers at these places among the rows in `groups`."""
        found, passed = [], 0
        for window in windows(self.table.n_rows):
            rows = np.flatnonzero(self._inside(groups, window))
            own = places[(places >= passed) & (places < passed + len(rows))] - passed
            found.append(rows[own] + window.start)
            passed += len(rows)
        return np.concatenate(found)

    def part(self, rows: range) -> "Sample":
        """Some rows as a sample of their own, which is small to send to another machine."""
        window = slice(rows.start, rows.stop)
        columns = {name: column.part(window) for name, column in self.table.columns.items()}
        return Sample(Table(len(rows), columns), self.group[window], self.weights)

    def _inside(self, groups: Collection[int], window: slice) -> Any:
        labels = self.group[window]
        if isinstance(groups, range):
            return (labels >= groups.start) & (labels < groups.stop)
        return np.isin(labels, list(groups))

    @staticmethod
    def _windows(rows: range, width: int) -> Iterator[slice]:
        most = min(max(BLOCK_CELLS // width, 1 << 12), 1 << 16)
        count = max(ceil(len(rows) / most), 1)
        size = max(ceil(len(rows) / count), 1)  # even, so that none is tiny
        return (slice(start, min(start + size, rows.stop)) for start in rows[::size])


@dataclass
class Passes:
    """Runs a function over the partitions of a table, on threads or, given a `cluster`, there."""

    executor: Executor | None = None
    threads: int = 1
    report: Callable[[float], None] = lambda fraction: None
    cluster: Callable[[], Executor] | None = None

    def within(self, start: float, end: float) -> "Passes":
        """For work that makes up this stretch of the progress."""
        return replace(self, report=lambda done: self.report(start + (end - start) * done))

    def silent(self) -> "Passes":
        """For work that reports no progress."""
        return replace(self, report=lambda done: None)

    def map(self, work: Callable[[range], T], n_rows: int) -> Iterator[T]:
        """Results in row order, from this machine's threads."""
        parts = self._ranges(n_rows)
        return (self.executor.map if self.executor and len(parts) > 1 else map)(work, parts)

    def map_parts(self, work: Callable[[Sample], T], sample: Sample) -> Iterator[T]:
        """`work` must be picklable. Reports its progress."""
        ranges = self._ranges(sample.table.n_rows)
        if len(ranges) == 1:
            yield work(sample)
            return
        executor = self.cluster() if self.cluster else self.executor
        results = (executor.map if executor else map)(work, list(map(sample.part, ranges)))
        for done, result in enumerate(results, 1):
            self.report(done / len(ranges))
            yield result

    def partition_rows(self, n_rows: int) -> int:
        least, most = PARTITION_ROWS
        count = max(min(max(self.threads, 4), ceil(n_rows / least)), ceil(n_rows / most))
        return ceil(n_rows / count)

    def _ranges(self, n_rows: int) -> list[range]:
        size = self.partition_rows(n_rows)
        return [range(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
