"""Text with a delimiter between cells, or with cells lined up by spaces."""

import csv
import io
import re
from _csv import Reader
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.errors import TableError
from app.tables.cells import kind_of
from app.tables.receipt import Receipt, choice
from app.tables.sources.base import HEAD_ROWS, KnownTypes, Row, frame_of, numbered
from app.tables.sources.dialect import find_delimiter, spaces_are_in_doubt
from app.tables.sources.splitting import NO_DELIMITER, SPACES, is_spaced, spaced_rows, unquoted
from app.tables.sources.text import lines_of

FIRST_BATCH_BYTES = 1 << 16  # small, so that the later ones know which columns are numbers
BATCH_BYTES = 1 << 24
HEAD_BYTES = 1 << 20
SPOKEN = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces", "  ": "runs of spaces"}

csv.field_size_limit(1 << 22)


class Delimited:
    names: list[str] | None = None

    def __init__(
        self, path: Path, delimiter: str | None, receipt: Receipt, inputs: Collection[str] | None
    ) -> None:
        self._path, self._to_predict = path, inputs is not None
        with path.open(encoding="utf-8") as file:
            self._lines = file.readlines(HEAD_BYTES)[:HEAD_ROWS]
            self._lines += islice(file, max(0, 4 - len(self._lines)))
        if not any(line.strip() for line in self._lines):
            raise TableError("The file is empty; send a table with a header row.")
        if declared := re.fullmatch(r'"?sep=([\t -~])"?\W*', self._lines[0]):
            self._lines[0] = "\n"
            receipt.add("sep_line", "Line 1 only names the delimiter, and is skipped.")
        self._mark = delimiter or (declared[1] if declared else find_delimiter(self._lines))
        if not (delimiter or declared) and self._mark in {SPACES, NO_DELIMITER}:
            self._settle_spaces(receipt, inputs)
        self.delimiter: str | None = self._mark
        if not delimiter and self._mark in SPOKEN:
            receipt.add("delimiter", f"Cells are separated by {SPOKEN[self._mark]}.")

    def _settle_spaces(self, receipt: Receipt, inputs: Collection[str] | None) -> None:
        """Lines that make sense both whole and split follow the model's names, or get a note."""
        if not spaces_are_in_doubt(self._lines):
            return
        if inputs:
            self._mark = NO_DELIMITER if any(" " in name for name in inputs) else SPACES
        elif self._mark == SPACES:
            message = "Each line is split at its spaces, though it could be a single value."
            receipt.add("maybe_one_column", message, choice("Read as one column", delimiter="tab"))
        else:
            message = "Each line is read as a single value, though the header has as many words."
            receipt.add("one_column", message, choice("Split at spaces", delimiter="space"))

    def head(self) -> list[Row]:
        with self._path.open(encoding="utf-8") as file:
            rows, _ = self._rows([*self._lines], islice(file, len(self._lines), None), 1)
        return rows[:HEAD_ROWS]

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        with self._path.open("rb") as file:
            for _ in islice(file, first_line - 1):
                pass
            size = min(FIRST_BATCH_BYTES, BATCH_BYTES)
            while data := _whole_lines(file, size):
                if (frame := self._regular(data, width, known)) is not None:
                    used, frame = frame.height, numbered(frame, first_line)
                else:
                    rest = (line for more in file for line in lines_of(more))
                    rows, used = self._rows(lines_of(data), rest, first_line, width)
                    frame = frame_of(rows, width)
                yield frame
                first_line, size = first_line + used, BATCH_BYTES

    def _regular(self, data: bytes, width: int, known: KnownTypes) -> pl.DataFrame | None:
        """The fast route, for lines that each hold one full row."""
        mark, has_quotes = self._mark, b'"' in data
        if has_quotes and (is_spaced(mark) or f'{mark} "'.encode() in data):
            return None
        if is_spaced(mark):
            gap = r"[ \t]+" if mark == SPACES else r"[ \t]{2,}|\t"
            lines = pl.Series([data.decode()]).str.replace_all(r"(?m)^[ \t]+|[ \t\r]+$", "")
            mark, data = NO_DELIMITER, lines.str.replace_all(gap, NO_DELIMITER).item().encode()
        frame = _read_csv(data, mark, width, known)
        raw = np.frombuffer(data, dtype=np.uint8)
        if frame is None or frame.height != _count(raw[:-1], "\n") + 1:
            return None
        if frame[:, -1].null_count():  # empty last cells, or short rows?
            texts = frame.select(pl.col(pl.String).str.count_matches(mark, literal=True).sum())
            quoted = sum(column.item() for column in texts)
            return frame if _count(raw, mark) - quoted == frame.height * (width - 1) else None
        return frame

    def _rows(
        self, lines: list[str], rest: Iterable[str], first_line: int, width: int | None = None
    ) -> tuple[list[Row], int]:
        """The rows that start in `lines`, and the lines used. Those from `rest` join `lines`."""
        if is_spaced(self._mark):
            return spaced_rows(lines, self._mark, first_line, width), len(lines)
        # An open quotation swallows the extra line at the end, and so gives itself away.
        extra, rest = f"{self._mark}\0", _noting(rest, lines)

        def read_from(start: int) -> Reader:
            ahead = chain(map(lines.__getitem__, range(start, len(lines))), rest, [extra])
            return csv.reader(ahead, delimiter=self._mark, skipinitialspace=True)

        rows, start, reader = list[Row](), 0, read_from(0)
        while (used := start + reader.line_num) < len(lines):
            try:
                cells = next(reader)
            except csv.Error:
                cells = [extra]
            if start + reader.line_num > used + 1 and (
                cells[-1].endswith(extra) or _swallows_rows(cells, self._mark)
            ):
                cells = self._split_unclosed(lines[used], first_line + used)
                start, reader = used + 1, read_from(used + 1)
            rows.append(Row(first_line + used, cells))
        return rows, used

    def _split_unclosed(self, text: str, line: int) -> list[str]:
        """For prediction the quotation mark is plain text, so that the rows under it are read."""
        if self._to_predict:
            return [unquoted(cell.strip()) for cell in text.split(self._mark)]
        raise TableError(
            f"A quotation opens on line {line} and does not close there; "
            'close it, or double the " if it is part of the text.'
        )


def _noting(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _swallows_rows(cells: list[str], mark: str) -> bool:
    """Whether a cell of several lines holds one that is built like the row itself."""
    beside_a_number = re.compile(rf"{re.escape(mark)}[-\d]|\d{re.escape(mark)}\S")
    for j, cell in enumerate(cells):
        first, *others = cell.split("\n")
        kinds = [kind_of(own.strip()) for own in (*cells[:j], first.split(mark)[0])]
        for line in filter(beside_a_number.search, others):
            parts = line.split(mark)
            pairs = zip(kinds, (kind_of(part.strip()) for part in parts), strict=False)
            if len(parts) >= len(cells) and not any({*own} == {"text", "value"} for own in pairs):
                return True
    return False


def _whole_lines(file: BinaryIO, size: int) -> bytes:
    start = file.tell()
    file.seek(size, io.SEEK_CUR)
    size += len(file.readline())
    file.seek(start)
    return file.read(size)


def _count(raw: NDArray[np.uint8], character: str) -> int:
    pieces = (raw[start : start + (1 << 18)] for start in range(0, len(raw), 1 << 18))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _read_csv(data: bytes, mark: str, width: int, known: KnownTypes) -> pl.DataFrame | None:
    """With the known columns parsed as numbers if they all still are, and else as text."""
    parsed = known.types
    if pl.Int64 in parsed.values() and _has_leading_zero(np.frombuffer(data, dtype=np.uint8), mark):
        parsed = {j: kind for j, kind in parsed.items() if kind != pl.Int64}
    for types in (parsed, {}) if parsed else ({},):
        schema = {str(j): types.get(j, pl.String) for j in range(width)}
        nulls = {str(j): "NA" for j in known.with_na if j in types} or None
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data, has_header=False, separator=mark, schema=schema, null_values=nulls
            )
    return None


def _has_leading_zero(raw: NDArray[np.uint8], mark: str) -> bool:
    """Whether a cell starts with a zero and a digit, which parsing it as a number would hide."""
    for start in range(0, len(raw), 1 << 17):
        piece = (
            raw[start - 1 : start + (1 << 17) + 1]
            if start
            else np.r_[np.uint8(10), raw[: (1 << 17) + 1]]
        )
        before, zero, after = piece[:-2], piece[1:-1], piece[2:]
        opens = (before == ord(mark)) | (before <= ord('"'))  # also line ends and spaces
        if (opens & (zero == ord("0")) & (after - ord("0") < 10)).any():
            return True
    return False
