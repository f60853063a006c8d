"""A table's cells, gathered batch by batch and read back one column at a time.

A column that is plainly numbers is kept as floats. Any other is kept as text, for the rules that
need to see all of it. Beyond a budget, the pieces wait on disk.
"""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from app.core.arrays import Integers, Mask
from app.tables.numbers import EITHER_WAY, LEADING_ZERO
from app.tables.sources.base import KnownTypes

MEMORY_BYTES = 250_000_000

Batches = Callable[[KnownTypes], Iterable[pl.DataFrame]]


class Spilled(NamedTuple):
    offset: int
    size: int


@dataclass
class Grid:
    """`lines` has each row's line in the file. `kept` masks out rows that were dropped later.

    `ragged` counts, by line, the cells of rows that do not fit the columns.
    """

    spill_file: BinaryIO
    delimiter: str | None
    names: list[str] = field(default_factory=list)
    lines: Integers = field(default_factory=lambda: np.zeros(0, dtype=int))
    pieces: list[list[pl.Series | Spilled]] = field(default_factory=list)
    kept: Mask | None = None
    known: KnownTypes = field(default_factory=KnownTypes)
    ragged: dict[int, int] = field(default_factory=dict)

    def fill(self, batches: Batches, as_text: Collection[int]) -> None:
        """Read again, keeping their text, if some columns turn out not to be numbers throughout."""
        if mixed := self._read(batches, as_text):
            self._read(batches, {*as_text, *mixed})

    def column(self, position: int) -> pl.Series:
        """Null in ragged rows, whose cells may be another column's and must settle nothing."""
        cells = pl.concat([self._load(piece) for piece in self.pieces[position]], rechunk=False)
        cells = cells if self.kept is None else cells.filter(self.kept)
        if self.ragged:
            return cells.set(pl.Series(np.isin(self.lines, list(self.ragged))), None)
        return cells

    def plain_numbers(self, position: int) -> pl.Series | None:
        """For a column that was kept as text: its values, if that text has only one reading."""
        cells = self.column(position)
        if cells.dtype != pl.String:
            return cells
        values = cells.cast(pl.Float64, strict=False)
        return values if _plain_type(cells, values) else None

    def batches(self) -> Iterator[pl.DataFrame]:
        """All columns, a few rows at a time."""
        start = 0
        for pieces in zip(*self.pieces, strict=True):
            frame = pl.DataFrame(dict(zip(self.names, map(self._load, pieces), strict=True)))
            rows = slice(start, start := start + frame.height)
            yield frame if self.kept is None else frame.filter(self.kept[rows])

    def drop_rows(self, rows: list[int]) -> None:
        places = np.arange(len(self.lines)) if self.kept is None else np.flatnonzero(self.kept)
        self.kept = np.ones(len(self.lines), dtype=bool) if self.kept is None else self.kept
        self.kept[places[rows]] = False
        self.lines = np.delete(self.lines, rows)

    def _read(self, batches: Batches, as_text: Collection[int]) -> set[int]:
        self.spill_file.truncate(0)
        self.pieces, lines, held = [], [self.lines[:0]], 0
        text, floats = set(as_text), set[int]()
        known = self.known = KnownTypes()
        for frame in batches(known):
            lines.append(frame.drop_in_place("line").to_numpy())
            self.pieces = self.pieces or [[] for _ in frame.columns]
            untried = [
                own.name for j, own in enumerate(frame) if j not in text or own.dtype != pl.String
            ]
            numbers = frame.with_columns(pl.col(untried).cast(pl.Float64, strict=False))
            for j, (cells, values) in enumerate(zip(frame, numbers, strict=True)):
                if cells.dtype == pl.String:
                    kind = None if j in text else _plain_type(cells, values)
                    (floats if kind else text).add(j)
                    if kind:
                        known.types[j] = kind
                        known.with_na |= {j} if values.null_count() and "NA" in cells else set()
                    else:
                        values = cells
                        known.types.pop(j, None)
                # Text is held as views of the whole batch, so it weighs more than its length.
                held += len(values) * (8 if values.dtype == pl.Float64 else 32)
                self.pieces[j].append(values)
            if held > MEMORY_BYTES:
                self.pieces = [[self._spill(piece) for piece in own] for own in self.pieces]
        self.lines = np.concatenate(lines)
        return text & floats

    def _spill(self, cells: pl.Series | Spilled) -> Spilled:
        if isinstance(cells, Spilled):
            return cells
        start = self.spill_file.seek(0, io.SEEK_END)
        cells.to_frame().write_ipc_stream(self.spill_file)
        return Spilled(start, self.spill_file.seek(0, io.SEEK_END) - start)

    def _load(self, piece: pl.Series | Spilled) -> pl.Series:
        if isinstance(piece, pl.Series):
            return piece
        self.spill_file.seek(piece.offset)
        return pl.read_ipc_stream(self.spill_file.read(piece.size)).to_series()


def _plain_type(cells: pl.Series, values: pl.Series) -> type[pl.Float64] | type[pl.Int64] | None:
    """The type to parse, if every cell is a number with one reading, so its text is not needed."""
    unparsed = cells.filter(values.is_null()).drop_nulls()
    if not unparsed.is_in(["", "NA"]).all() or (len(unparsed) and not values.count()):
        return None
    sample = values.head(64).to_numpy()
    with np.errstate(all="ignore"):
        if (np.abs(sample * 1000 - np.round(sample * 1000)) > 1e-6).any():
            return pl.Float64  # a fourth decimal rules out both codes and thousands
    fractions = cells.filter(cells.str.contains("[.eE]"))
    if fractions.is_empty():
        return None if cells.str.contains(LEADING_ZERO).any() else pl.Int64
    return None if fractions.str.contains(EITHER_WAY).all() else pl.Float64
