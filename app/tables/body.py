"""Sift the rows under the header: what is blank, a note, or a second table is not data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import polars as pl

from app.core.arrays import Integers
from app.errors import TableError
from app.tables.footnotes import NOTE_OPENING, Suspect
from app.tables.layout import Layout
from app.tables.lines import Line
from app.tables.options import ReadOptions
from app.tables.receipt import Receipt, choice, name_lines
from app.tables.sources.base import KnownTypes, Row, Source
from app.tables.sources.splitting import is_spaced

LIKE_A_VALUE = r"^\W{0,3}[0-9]+(\W|$)"
REASONS = {
    "blank": "as empty",
    "note": "as notes, comments or headings",
    "header": "as repeats of the header",
    "table": "as another table below the first",
    "asked": "as asked",
}


@dataclass
class Body:
    """With `every_row`, rows that are not data stay, unless they were asked to be skipped.

    So do rows that do not fit the columns, and `ragged` then counts their cells, by line.
    """

    source: Source
    layout: Layout
    options: ReadOptions
    every_row: bool = False
    ragged: dict[int, int] = field(default_factory=dict)
    _skipped: dict[int, str] = field(default_factory=dict)  # the reason, by line
    _short: list[int] = field(default_factory=list)
    _doubtful: list[int] = field(default_factory=list)
    _end: int | None = None  # where a second table starts

    def batches(self, known: KnownTypes) -> Iterator[pl.DataFrame]:
        self._skipped, self._short, self._doubtful, self._end = {}, [], [], None
        for frame in self.source.batches(self.layout.first_line, len(self.layout.names), known):
            dropped = self._sift(frame)
            dropped = self.options.skip_line if self.every_row else dropped
            data = frame.filter(~pl.col("line").is_in(dropped)) if dropped else frame
            self._check_widths(data)
            if data.height:
                data.drop_in_place("cells")
                yield data

    def rows_after_data(self, lines: Integers) -> list[int]:
        """The places, among these lines, of the blanks and notes that end the file."""
        last_first = reversed(range(len(lines)))
        return list(takewhile(lambda row: int(lines[row]) in self._skipped, last_first))

    def report(self, receipt: Receipt, last_line: int) -> None:
        by_reason = defaultdict(list)
        for line, reason in self._skipped.items():
            by_reason[reason].append(line)
        for reason, lines in by_reason.items():
            if reason == "blank" and lines[0] > last_line and len(lines) < 3:
                continue  # a blank line at the end of a file is no decision
            fix = choice("Keep them", keep_line=lines[:50]) if reason == "note" else None
            receipt.add(f"skipped_{reason}", f"Skipped {name_lines(lines)} {REASONS[reason]}.", fix)
        if self._doubtful:
            message = f"Kept {name_lines(self._doubtful)}: a long label, with no values beside it."
            receipt.add("maybe_note", message, choice("Leave out", skip_line=self._doubtful[:50]))
        if self._short:
            message = f"Too few cells on {name_lines(self._short)}; the last columns are missing."
            receipt.add("short_rows", message)

    def _sift(self, frame: pl.DataFrame) -> list[int]:
        found: dict[int, str] = {}
        suspects = self._suspects(frame)
        last_lines = frame["line"].tail(suspects.height)
        for (*values, number, count), last in zip(suspects.iter_rows(), last_lines, strict=True):
            if self._end:
                break
            line = Line(Row(number, ["" if value is None else str(value) for value in values]))
            row = Suspect(line, count, number - 1 in self._skipped, number == last, self.layout)
            if reason := self._reason(row):
                found[number] = self._skipped[number] = reason
                self._end = number if reason == "table" else None
        if self._end:
            found |= dict.fromkeys(frame["line"].filter(frame["line"] >= self._end), "table")
            self._skipped |= found
        return list(found)

    def _suspects(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The few rows that need a closer look: without a value, uneven, or opening like a note."""
        width, columns = len(self.layout.names), self.layout.value_columns
        valueless = pl.Series(np.ones(frame.height, dtype=bool))
        by_cost = sorted(
            (frame[str(j)] for j in columns or range(width)), key=lambda c: c.dtype == pl.String
        )
        for cells in by_cost[:20]:
            if cells.dtype == pl.String:
                valueless &= ~cells.str.contains(LIKE_A_VALUE if columns else r"\S").fill_null(
                    False
                )
            else:
                valueless &= cells.is_null()
            if not valueless.any():
                break
        doubtful = valueless | (frame["cells"] != width)
        if self.options.skip_line:
            doubtful |= frame["line"].is_in(self.options.skip_line)
        if self.source.names is None and (first := frame["0"]).dtype == pl.String:
            doubtful |= first.str.contains(NOTE_OPENING) | first.is_in(self.layout.header[:1])
        return frame.filter(doubtful) if doubtful.any() else frame.clear()

    def _reason(self, row: Suspect) -> str | None:
        """Why a row is not data, if it is not."""
        line = row.line
        if line.number in self.options.skip_line:
            return "asked"
        if self.every_row and self.source.names:
            return None
        if not line.filled:
            return "blank" if row.count <= len(line.cells) else None
        if line.number in self.options.keep_line or self.source.names:
            return None
        if line.cells == self.layout.header:
            return "header"
        if self.every_row and row.is_stray_cell:
            return None
        if row.starts_a_table and not self.every_row:
            return "table"
        if line.is_blank or row.is_note:
            return "note"
        if row.is_long_label:
            self._doubtful.append(line.number)
        return None

    def _check_widths(self, frame: pl.DataFrame) -> None:
        width = len(self.layout.names)
        if (frame["cells"] == width).all():
            return
        uneven = frame.select("line", "cells").filter(pl.col("cells") != width)
        # Among spaces, nothing shows which cell of a short row is the missing one.
        ragged = uneven.filter((pl.col("cells") > width) | is_spaced(self.source.delimiter))
        if self.every_row:
            self.ragged.update((line, count) for line, count in ragged.iter_rows() if count)
        elif ragged.height:
            line, count = ragged.row(0)
            raise TableError(
                f"Line {line} has {count} cells, and the table has {width} columns; quote cells "
                "that hold the delimiter, set `delimiter` or `header_row`, or use `skip_line`.",
                line=line,
            )
        self._short += uneven["line"].to_list()
