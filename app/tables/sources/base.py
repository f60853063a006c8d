"""What every format offers: its first rows to find the header in, then batches of cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

HEAD_ROWS = 400
BATCH_CELLS = 1 << 20


@dataclass
class KnownTypes:
    """Columns that have been plain numbers so far. A source may parse them, and skip their text."""

    types: dict[int, type[pl.Float64] | type[pl.Int64]] = field(default_factory=dict)
    with_na: set[int] = field(default_factory=set)


class Row(NamedTuple):
    """`line` counts from 1, as an editor or a spreadsheet shows it."""

    line: int
    cells: list[str]


class Source(Protocol):
    """`names` is set if the format names its columns, and `delimiter` if it is text."""

    names: list[str] | None
    delimiter: str | None

    def head(self) -> list[Row]: ...

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        """Columns "0" to `width - 1`, with `line`, and `cells`: how many the row really had."""


def frame_of(rows: Sequence[Row], width: int) -> pl.DataFrame:
    """Surplus cells that are empty do not count."""
    padding = [""] * width
    columns = zip(*((row.cells + padding)[:width] for row in rows), strict=True)
    counts = [
        n if (n := len(r.cells)) <= width or any(map(str.strip, r.cells[width:])) else width
        for r in rows
    ]
    frame = pl.DataFrame({str(j): pl.Series(own, dtype=pl.String) for j, own in enumerate(columns)})
    return frame.with_columns(line=pl.Series([row.line for row in rows]), cells=pl.Series(counts))


def numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    """A frame of full rows on consecutive lines, as a batch."""
    frame.columns = [str(j) for j in range(frame.width)]
    frame.insert_column(frame.width, pl.Series("line", np.arange(frame.height) + first_line))
    return frame.insert_column(
        frame.width, pl.Series("cells", np.full(frame.height, frame.width - 1))
    )


@dataclass
class Sheet:
    """Rows of cells held in memory."""

    rows: list[Row]
    names: list[str] | None = None
    delimiter: str | None = None

    def head(self) -> list[Row]:
        return self.rows[:HEAD_ROWS]

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        rows, size = [row for row in self.rows if row.line >= first_line], BATCH_CELLS // width + 1
        return (frame_of(rows[start : start + size], width) for start in range(0, len(rows), size))


@dataclass
class NamedColumns:
    """A format that names its own columns, and so has no header to find."""

    frames: Callable[[], Iterable[pl.DataFrame]]
    names: list[str] | None
    delimiter: str | None = None

    def head(self) -> list[Row]:
        return []

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        for frame in self.frames():
            yield numbered(frame, first_line)
            first_line += frame.height
