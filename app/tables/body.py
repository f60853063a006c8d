"""Sift the rows under the header: what is blank, a note, or a second table is not data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from app.errors import TableError
from app.tables.cells import kind_of, tidy_name
from app.tables.layout import COMMENT, RULE, Layout
from app.tables.options import ReadOptions, Receipt, choice, name_lines
from app.tables.sources.base import Source
from app.tables.sources.dialect import CELL_PATTERNS
from app.tables.totals import SUMMARY_LABEL

NOTE_OPENING = (
    r"(?i)^\s*((notes?|sources?|data source|quelle|anmerkung|fuente|exported|generated|printed|created)"
    r"\b[^:,]{0,12}[:：]|注[:：0-9]|[备備]注|[资資]料[来來]源|数据来源|[*†‡©※]+ ?\w|# )"
)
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
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    short: list[int] = field(default_factory=list)

    def batches(self) -> Iterator[pl.DataFrame]:
        self.skipped.clear()
        self.short.clear()
        self._aside: set[int] = set()
        width = len(self.layout.names)
        for frame in self.source.batches(self.layout.first_line, width):
            suspects = self._suspects(frame).iter_rows() if not self.skipped.get("table") else ()
            dropped = [
                row[-2] for row in suspects if not self.skipped.get("table") and self._drops(row)
            ]
            frame = frame.filter(~pl.col("line").is_in(dropped)) if dropped else frame
            if below := self.skipped.get("table"):
                below += frame["line"].filter(frame["line"] > below[0]).to_list()
                frame = frame.filter(pl.col("line") < below[0])
            self._check_widths(frame, width)
            if frame.height:
                yield frame.drop("cells")

    def report(self, receipt: Receipt, last_line: int) -> None:
        for reason, lines in self.skipped.items():
            # Blank lines at the end of a file are no decision.
            if reason == "blank" and min(lines) > last_line and len(lines) < 3:
                continue
            fix = choice("Keep them", keep_line=lines[:50]) if reason == "note" else None
            receipt.add(f"skipped_{reason}", f"Skipped {name_lines(lines)} {REASONS[reason]}.", fix)
        if self.short:
            message = (
                f"Too few cells on {name_lines(self.short)}; the last columns are missing there."
            )
            receipt.add("short_rows", message)

    def _suspects(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The few rows that need a closer look: those without a number, or that open like a note."""
        plain = frame.with_row_index("row")
        columns = self.layout.value_columns or range(len(self.layout.names))
        for j in [*columns][::-1][:20]:
            if plain.is_empty():
                break
            cells = plain[str(j)]
            if cells.dtype != pl.String:
                plain = plain.filter(cells.is_null())
            else:
                opening = r"\S" if self.source.names else r"^\W{0,3}[0-9]+(\W|$)"
                plain = plain.filter(~cells.str.contains(opening).fill_null(False))
        doubtful = pl.col("row").is_in(plain["row"].implode()) | pl.col("line").is_in(
            self.options.skip_line
        )
        if self.source.names is None:
            doubtful |= pl.col("0").str.contains(NOTE_OPENING) | (
                pl.col("cells") != len(self.layout.names)
            )
            doubtful |= pl.col("0").str.strip_chars().is_in(self.layout.header[:1])
        return frame.with_row_index("row").filter(doubtful).drop("row")

    def _drops(self, row: tuple[Any, ...]) -> bool:
        *values, line, count = row
        cells = ["" if value is None else tidy_name(str(value)) for value in values]
        reason = self._reason(cells, line, count)
        if reason:
            self.skipped[reason].append(line)
            self._aside.add(line)
        return bool(reason)

    def _reason(self, cells: list[str], line: int, count: int) -> str | None:
        filled = [cell for cell in cells if cell]
        if line in self.options.skip_line:
            return "asked"
        if not filled and count <= len(cells):
            return "blank"
        if line in self.options.keep_line or self.source.names or not filled:
            return None
        if cells == self.layout.header:
            return "header"
        if all(RULE.fullmatch(cell) for cell in filled):
            return "note"
        kinds = [kind_of(cells[j]) for j in self.layout.value_columns]
        has_values, set_apart = "value" in kinds, line - 1 in self._aside
        if re.match(NOTE_OPENING, filled[0]):
            fits = count == len(cells) and has_values and "text" not in kinds
            return (
                None if fits and (len(cells) > 2 or not re.search("[:：]", filled[0])) else "note"
            )
        if re.match(SUMMARY_LABEL, filled[0]) and has_values:
            return None
        is_prose = (
            kind_of(filled[0]) == "text" and bool(cells[0]) and 0 in self.layout.value_columns
        )
        if has_values or not kinds:
            return "note" if is_prose and count != len(cells) else None
        if (
            set_apart
            and len(filled) > 1
            and kinds.count("text") > 1
            and count == len(cells)
            and max(map(len, filled)) < 30
        ):
            return "table"
        if "missing" in kinds and not is_prose:
            return None
        is_sentence = len(filled[0].split()) > 3 or len(filled[0]) > 30 or COMMENT.match(filled[0])
        alone = len(filled) == 1 and len(cells) > 1
        odd_place = (
            count != len(cells)
            or "text" in kinds
            or (not cells[0] and 0 in self.layout.value_columns)
        )
        if (alone and (is_sentence or odd_place or set_apart)) or (
            count != len(cells) and (is_prose or is_sentence or set_apart)
        ):
            return "note"
        return "note" if is_sentence and (set_apart or is_prose) else None

    def _check_widths(self, frame: pl.DataFrame, width: int) -> None:
        uneven = frame.select("line", "cells").filter(pl.col("cells") != width)
        # Among spaces, nothing shows which cell of a short row is the missing one.
        refused = uneven.filter(
            (pl.col("cells") > width) | (self.source.delimiter in CELL_PATTERNS)
        )
        if refused.height:
            line, count = refused.row(0)
            raise TableError(
                f"Line {line} has {count} cells, and the table has {width} columns; put quotes round "
                f"cells that hold the delimiter, set `delimiter` or `header_row`, or leave it out "
                f"with `skip_line`.",
                line=line,
            )
        self.short += uneven["line"].to_list()
