"""A table's cells, gathered batch by batch and read back one column at a time.

A column that is plainly numbers is kept as floats. Any other is kept as text, for the rules that
need to see all of it. Beyond a budget, the pieces wait on disk.
"""

import io
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from app.core.arrays import Integers, Mask
from app.tables.cells import tidy
from app.tables.numbers import EITHER_WAY, LEADING_ZERO

MEMORY_BYTES = 200_000_000


class Spilled(NamedTuple):
    offset: int
    size: int


@dataclass
class Grid:
    """`lines` has each row's line in the file. `kept` masks out rows that were dropped later."""

    scratch: BinaryIO
    delimiter: str | None
    names: list[str] = field(default_factory=list)
    lines: Integers = field(default_factory=lambda: np.zeros(0, dtype=int))
    pieces: list[list[pl.Series | Spilled]] = field(default_factory=list)
    kept: Mask | None = None

    def fill(self, batches: Callable[[], Iterable[pl.DataFrame]], as_text: Collection[int]) -> None:
        """Read again, keeping their text, if some columns turn out not to be numbers throughout."""
        if mixed := self._read(batches(), as_text):
            self._read(batches(), {*as_text, *mixed})

    def column(self, position: int) -> pl.Series:
        cells = pl.concat([self._load(piece) for piece in self.pieces[position]], rechunk=False)
        return cells if self.kept is None else cells.filter(self.kept)

    def drop_rows(self, rows: list[int]) -> None:
        self.kept = np.ones(len(self.lines), dtype=bool)
        self.kept[rows] = False
        self.lines = self.lines[self.kept]

    def _read(self, batches: Iterable[pl.DataFrame], as_text: Collection[int]) -> set[int]:
        self.scratch.truncate(0)
        self.pieces, lines, held = [], [self.lines[:0]], 0
        text, floats = set(as_text), set[int]()
        for frame in batches:
            lines.append(frame.drop_in_place("line").to_numpy())
            self.pieces = self.pieces or [[] for _ in frame.columns]
            numbers = frame.select(pl.all().cast(pl.Float64, strict=False))
            for j, (cells, values) in enumerate(zip(frame, numbers, strict=True)):
                if cells.dtype == pl.String and (j in text or not _plainly_numbers(cells, values)):
                    values = tidy(cells)
                    text.add(j)
                elif cells.dtype == pl.String:
                    floats.add(j)
                held += int(values.estimated_size()) + 16 * len(values) * (
                    values.dtype == pl.String
                )
                self.pieces[j].append(values if held < MEMORY_BYTES else self._spill(values))
        self.lines = np.concatenate(lines)
        return text & floats

    def _spill(self, cells: pl.Series) -> Spilled:
        buffer = io.BytesIO()
        cells.to_frame().write_ipc_stream(buffer)
        return Spilled(self.scratch.seek(0, io.SEEK_END), self.scratch.write(buffer.getbuffer()))

    def _load(self, piece: pl.Series | Spilled) -> pl.Series:
        if isinstance(piece, pl.Series):
            return piece
        self.scratch.seek(piece.offset)
        return pl.read_ipc_stream(self.scratch.read(piece.size)).to_series()


def _plainly_numbers(cells: pl.Series, values: pl.Series) -> bool:
    """Whether every cell has one reading, so that its text is not needed."""
    if values.null_count() != cells.null_count():
        return False
    sample = values.head(64).to_numpy()
    with np.errstate(all="ignore"):
        if (np.abs(sample * 1000 - np.round(sample * 1000)) > 1e-6).any():
            return True  # a fourth decimal rules out both codes and thousands
    if cells.str.contains(LEADING_ZERO).any():
        return False
    with_point = cells.filter(cells.str.contains(".", literal=True))
    return with_point.is_empty() or not with_point.str.contains(EITHER_WAY).all()
