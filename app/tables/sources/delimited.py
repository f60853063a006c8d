"""Text with a delimiter between cells, or with cells lined up by spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import polars as pl

from app.errors import TableError
from app.tables.options import Receipt
from app.tables.sources.base import HEAD_ROWS, Row, frame_of, numbered
from app.tables.sources.dialect import (
    CELL_PATTERNS,
    NO_DELIMITER,
    SPACES,
    find_delimiter,
    spaced_cells,
    unquoted,
)
from app.tables.sources.text import TextFile

BATCH_CHARACTERS = 1 << 23
HEAD_CHARACTERS = 1 << 20
SPOKEN = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces", "  ": "runs of spaces"}

csv.field_size_limit(1 << 22)


class Delimited:
    names: list[str] | None = None

    def __init__(self, text: TextFile, delimiter: str | None, receipt: Receipt) -> None:
        self._text = text
        with text.open() as file:
            self._lines = file.readlines(HEAD_CHARACTERS)[:HEAD_ROWS]
            self._lines += islice(file, max(0, 4 - len(self._lines)))
        if not any(line.strip() for line in self._lines):
            raise TableError("The file is empty; send a table with a header row.")
        if declared := re.fullmatch(r'"?sep=([\t -~])"?\W*', self._lines[0]):
            self._lines[0] = "\n"
            receipt.add("sep_line", "Line 1 only names the delimiter, and is skipped.")
        self._mark = delimiter or (declared[1] if declared else find_delimiter(self._lines))
        self.delimiter: str | None = self._mark
        if not delimiter and self._mark in SPOKEN:
            receipt.add("delimiter", f"Cells are separated by {SPOKEN[self._mark]}.")

    def head(self) -> list[Row]:
        with self._text.open() as file:
            rest = islice(file, len(self._lines), None)
            return self._rows(self._lines, rest, 1)[0]

    def batches(self, first_line: int, width: int) -> Iterator[pl.DataFrame]:
        with self._text.open() as file:
            for _ in islice(file, first_line - 1):
                pass
            while text := file.read(BATCH_CHARACTERS) + file.readline():
                if (frame := self._regular(text, width)) is not None:
                    yield numbered(frame, first_line)
                    first_line += frame.height
                    continue
                rows, used = self._rows(io.StringIO(text).readlines(), file, first_line, width)
                yield frame_of(rows, width)
                first_line += used

    def _regular(self, text: str, width: int) -> pl.DataFrame | None:
        """The fast route, for lines that each hold one full row."""
        mark, text = self._mark, text.removesuffix("\n") + "\n"
        has_quotes = '"' in text
        if mark in CELL_PATTERNS:
            if has_quotes:
                return None
            gap = r"[ \t]+" if mark == SPACES else r"[ \t]{2,}|\t"
            lines = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
            mark, text = NO_DELIMITER, lines.str.replace_all(gap, NO_DELIMITER).item()
        if has_quotes and f'{mark} "' in text:
            return None
        data, schema = text.encode(), {str(j): pl.String for j in range(width)}
        try:
            frame = pl.read_csv(data, has_header=False, separator=mark, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        if frame.height != data.count(b"\n"):
            return None
        if frame[:, -1].null_count():  # empty last cells, or short rows?
            inside = (
                frame.select(pl.all().str.count_matches(mark, literal=True).sum())
                if has_quotes
                else None
            )
            marks = data.count(mark.encode()) - (0 if inside is None else sum(inside.row(0)))
            return frame if marks == frame.height * (width - 1) else None
        return frame

    def _rows(
        self, lines: list[str], rest: Iterable[str], first_line: int, width: int | None = None
    ) -> tuple[list[Row], int]:
        """The rows that start in `lines`, and how many lines they took, some perhaps from `rest`."""
        if self._mark in CELL_PATTERNS:
            return _spaced_rows(lines, self._mark, first_line, width), len(lines)
        # An open quotation swallows the extra line at the end, and so gives itself away.
        extra = f"{self._mark}\0"
        reader = csv.reader(
            chain(lines, rest, [extra]), delimiter=self._mark, skipinitialspace=True
        )
        rows: list[Row] = []
        while (used := reader.line_num) < len(lines):
            try:
                cells = next(reader)
            except csv.Error:
                cells = [extra]
            if reader.line_num > used + 1 and any(
                self._runs_on(cell, extra, len(cells)) for cell in cells
            ):
                raise TableError(
                    f"A quotation opens on line {first_line + used} and does not close there; "
                    'close it, or double the " if it is part of the text.'
                )
            rows.append(Row(first_line + used, cells))
        return rows, used

    def _runs_on(self, cell: str, extra: str, width: int) -> bool:
        """Whether a cell of several lines has swallowed the end of the file, or whole rows."""
        rows = [line for line in cell.split("\n") if line.count(self._mark) >= max(width - 1, 1)]
        like_data = [
            row
            for row in rows
            if re.search(rf"{re.escape(self._mark)}[-\d]|\d{re.escape(self._mark)}\S", row)
        ]
        return cell.endswith(extra) or ("\n" in cell and bool(like_data))


def _spaced_rows(lines: list[str], mark: str, first_line: int, width: int | None) -> list[Row]:
    """A row with too few cells is placed by position, under the cells of the full rows."""
    found = [spaced_cells(line, mark) for line in lines]
    full = [cells for cells in found if len(cells) == width][:HEAD_ROWS]
    spans = [
        (min(c.start() for c in own), max(c.end() for c in own)) for own in zip(*full, strict=True)
    ]
    rows = []
    for line, cells in enumerate(found, first_line):
        texts = [unquoted(cell[0]) for cell in cells]
        if width and len(cells) < width:
            under = [
                [j for j, (a, b) in enumerate(spans) if a < c.end() and c.start() < b]
                for c in cells
            ]
            places = {own[0]: text for own, text in zip(under, texts, strict=True) if len(own) == 1}
            if len(places) == len(cells) and re.search(r"\s\s", lines[line - first_line].rstrip()):
                texts = [places.get(j, "") for j in range(width)]
        rows.append(Row(line, texts))
    return rows
