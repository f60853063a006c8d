"""Sift the rows under the header: what is blank, a note, or a second table is not data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from app.errors import TableError
from app.tables.layout import Layout
from app.tables.lines import Line
from app.tables.options import ReadOptions, Receipt, choice, name_lines
from app.tables.sources.base import KnownTypes, Row, Source
from app.tables.sources.dialect import CELL_PATTERNS
from app.tables.totals import SUMMARY_LABEL

NOTE_OPENING = (
    r"(?i)^\s*((notes?|sources?|data source|quelle|anmerkung|fuente|exported|generated|printed)"
    r"\b[^:,]{0,12}[:：]|注[:：0-9]|[备備]注|[资資]料[来來]源|数据来源|[*†‡©※]+ ?\w|# )"
)
LIKE_A_VALUE = r"^\W{0,3}[0-9]+(\W|$)"
REASONS = {
    "blank": "with nothing in it",
    "note": "as notes, comments or headings",
    "header": "as repeats of the header",
    "table": "as another table below the first",
    "asked": "as asked",
}


@dataclass
class Body:
    source: Source
    layout: Layout
    options: ReadOptions
    _skipped: dict[int, str] = field(default_factory=dict)  # the reason, by line
    _short: list[int] = field(default_factory=list)
    _end: int | None = None  # where a second table starts

    def batches(self, known: KnownTypes) -> Iterator[pl.DataFrame]:
        self._skipped, self._short, self._end = {}, [], None
        for frame in self.source.batches(self.layout.first_line, len(self.layout.names), known):
            if dropped := self._sift(frame):
                frame = frame.filter(~pl.col("line").is_in(dropped))
            self._check_widths(frame)
            if frame.height:
                frame.drop_in_place("cells")
                yield frame

    def report(self, receipt: Receipt, last_line: int) -> None:
        by_reason = defaultdict(list)
        for line, reason in self._skipped.items():
            by_reason[reason].append(line)
        for reason, lines in by_reason.items():
            if reason == "blank" and lines[0] > last_line and len(lines) < 3:
                continue  # a blank line at the end of a file is no decision
            fix = choice("Keep them", keep_line=lines[:50]) if reason == "note" else None
            receipt.add(f"skipped_{reason}", f"Skipped {name_lines(lines)} {REASONS[reason]}.", fix)
        if self._short:
            message = f"Too few cells on {name_lines(self._short)}; the last columns are missing."
            receipt.add("short_rows", message)

    def _sift(self, frame: pl.DataFrame) -> list[int]:
        found: dict[int, str] = {}
        for *values, number, count in self._suspects(frame).iter_rows():
            if self._end:
                break
            line = Line(Row(number, ["" if value is None else str(value) for value in values]))
            if reason := self._reason(line, count):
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

    def _reason(self, line: Line, count: int) -> str | None:
        """Why a row is not data, if it is not. `count` is how many cells it had in the file."""
        if line.number in self.options.skip_line:
            return "asked"
        if not line.filled:
            return "blank" if count <= len(line.cells) else None
        if line.number in self.options.keep_line or self.source.names:
            return None
        if line.cells == self.layout.header:
            return "header"
        kinds = [line.kinds[j] for j in self.layout.value_columns]
        is_even, set_apart = count == len(line.cells), line.number - 1 in self._skipped
        are_names = kinds.count("text") > 1 and max(map(len, line.filled)) < 30
        if set_apart and is_even and are_names and "value" not in kinds:
            return "table"
        return "note" if line.is_blank or self._is_note(line, is_even, set_apart) else None

    def _is_note(self, line: Line, is_even: bool, set_apart: bool) -> bool:
        opening, columns = line.filled[0], self.layout.value_columns
        kinds = [line.kinds[j] for j in columns]
        if re.match(NOTE_OPENING, opening):  # unless it is a whole row of data, like `*Peru, 3, 4`
            fits = is_even and "value" in kinds and "text" not in kinds
            return not fits or (len(line.cells) == 2 and bool(re.search("[:：]", opening)))
        starts_wrong = 0 in columns and line.kinds[0] == "text"
        if "value" in kinds or not columns:
            return starts_wrong and not is_even and not re.match(SUMMARY_LABEL, opening)
        if "missing" in kinds and not starts_wrong:
            return False
        # No values at all: a label with its values missing is data, and anything odder is not.
        is_sentence = len(opening.split()) > 3 or len(opening) > 30 or line.is_comment
        if len(line.filled) == 1 < len(line.cells):
            return is_sentence or set_apart or not is_even or "text" in kinds
        return sum([is_sentence, set_apart or starts_wrong, not is_even]) > 1

    def _check_widths(self, frame: pl.DataFrame) -> None:
        width = len(self.layout.names)
        if (frame["cells"] == width).all():
            return
        uneven = frame.select("line", "cells").filter(pl.col("cells") != width)
        # Among spaces, nothing shows which cell of a short row is the missing one.
        is_spaced = self.source.delimiter in CELL_PATTERNS
        if (refused := uneven.filter((pl.col("cells") > width) | is_spaced)).height:
            line, count = refused.row(0)
            raise TableError(
                f"Line {line} has {count} cells, and the table has {width} columns; quote cells "
                "that hold the delimiter, set `delimiter` or `header_row`, or use `skip_line`.",
                line=line,
            )
        self._short += uneven["line"].to_list()
