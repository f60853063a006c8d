"""Find, in a file's first rows, where the table starts and which rows are its header."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from app.errors import TableError
from app.tables.cells import Kind, kind_of, tidy_name
from app.tables.headers import column_names, is_units_row
from app.tables.options import Receipt, choice, name_lines
from app.tables.sources.base import Row

MOST_HEADER_ROWS = 3
PROFILE_CELLS = 40_000  # a wide table needs fewer rows to show its shape
COMMENT = re.compile(r"(#+|%|//)(?!N/A|DIV/|VALUE|REF|NAME|NUM|NULL)\s*")
RULE = re.compile(r"[-=_+|: ]{3,}|```\w*")


@dataclass
class Layout:
    """`value_columns` are those that held numbers or dates in the first rows."""

    names: list[str]
    first_line: int
    value_columns: list[int]
    header: list[str]


@dataclass
class Line:
    row: Row

    @cached_property
    def cells(self) -> list[str]:
        return [tidy_name(cell) for cell in self.row.cells]

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind_of(cell) for cell in self.cells]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.filled[0]))

    def count(self, kind: Kind, columns: list[int]) -> int:
        return sum(self.kinds[j] == kind for j in columns if j < len(self.kinds))


def find_layout(head: list[Row], header_row: int | None, spaced: bool, receipt: Receipt) -> Layout:
    most = max(PROFILE_CELLS // max((len(row.cells) for row in head), default=1), 12)
    start = max((header_row or 1) - 1, 0)
    lines = [Line(row) for row in head if row.line > start][:most]
    lines = [own for own in lines if not all(RULE.fullmatch(cell) for cell in own.filled)]
    if not lines or (header_row and lines[0].row.line != header_row):
        if header_row:
            raise TableError(f"header_row: line {header_row} is empty, or too far down the file.")
        raise TableError("The file is empty; send a table with a header row.")
    finder = _Finder(lines)
    if header_row is None:
        header, first = finder.find()
    else:
        header = lines[: header_row > 0]
        if (
            header
            and lines[1:]
            and not lines[1].count("value", finder.values)
            and is_units_row(lines[1].cells)
        ):
            header = lines[:2]
        first = len(header)

    body = [own.cells for own in lines[first:]]
    width = statistics.mode(len(own.cells) for own in finder.data or lines[first:] or header)
    rows = [_header_cells(own, width, spaced, body) for own in header]
    first_line = lines[first].row.line if body else lines[-1].row.line + 1
    used = {own.row.line for own in header}
    if skipped := [
        r.line
        for r in head
        if r.line < first_line and r.line not in used and any(map(str.strip, r.cells))
    ]:
        receipt.add(
            "skipped_above",
            f"Skipped {name_lines(skipped)} above the data; set `header_row` to change that.",
        )
    if header_row is None and not header:
        fix = choice(f"Use line {first_line} as the header", header_row=first_line)
        receipt.add("no_header", "The first row looks like data, so the columns are numbered.", fix)
    elif (
        header_row is None
        and len(header) == 1
        and header[0].count("value", finder.values) > header[0].count("text", finder.values)
    ):
        message = f"Line {header[0].row.line} is read as the header, though it holds numbers."
        receipt.add("numeric_header", message, choice("There is no header", header_row=0))
    names = column_names(rows, sorted(used), finder.values, receipt) if rows else [""] * width
    return Layout(
        names, first_line, [j for j in finder.values if j < len(names)], rows[0] if rows else []
    )


def _header_cells(line: Line, width: int, spaced: bool, body: list[list[str]]) -> list[str]:
    cells = list(line.cells)
    if marker := COMMENT.match(cells[0]):
        if marker.end() == len(cells[0]) and len(cells) > width:
            del cells[0]
        elif (
            marker[0].endswith(" ")
            and marker[1] != "%"
            and not cells[0][marker.end() :].startswith("of ")
        ):
            cells[0] = cells[0][marker.end() :]
    labels = [row[0] for row in body]
    if spaced and len(cells) == width - 1 and len(set(labels)) == len(labels):
        cells.insert(0, "")  # R and pandas print no name over their row labels
    return cells


class _Finder:
    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        # The table proper is the shape of row that holds the most values.
        weights: Counter[int] = Counter()
        for own in lines:
            weights[len(own.cells)] += own.kinds.count("value") * (
                not own.is_comment or len(lines) < 3
            )
        width = max(weights, key=lambda w: (weights[w], w))
        self.data = [own for own in lines if len(own.cells) == width and "value" in own.kinds]
        kinds = [Counter(column) for column in zip(*(own.kinds for own in self.data), strict=True)]
        self.values = [j for j, own in enumerate(kinds) if own["value"] >= max(own["text"], 1)]
        self.breadth = statistics.median_high(len(own.filled) for own in self.data or lines)

    def find(self) -> tuple[list[Line], int]:
        """The header's rows, and the position of the first row after them."""
        lines = self.lines
        if not self.values:
            first = next(i for i, own in enumerate(lines) if len(own.filled) >= self.breadth)
            return [lines[first]], first + 1
        first = self._first_data_row()
        above = self._header_above(first)
        if self._is_numeric_header(first, above):
            return [*above[1 - MOST_HEADER_ROWS :], lines[first]], first + 1
        if above:  # rows between the header and the first value are data with gaps, or notes
            return above, lines.index(above[-1]) + 1
        return [], first

    def _is_data(self, line: Line) -> bool:
        values, texts = line.count("value", self.values), line.count("text", self.values)
        is_remark = (
            line.is_comment
            and line.kinds[0] == "text"
            and (0 in self.values or line.filled[0][1:2] == " ")
        )
        return values > texts and not is_remark

    def _is_heading(self, line: Line) -> bool:
        """Text where the values belong, and enough of it to name columns."""
        if self._is_data(line) or not line.count("text", self.values):
            return False
        return (
            len(line.filled) > 1 or self.breadth == 1 or (self.breadth == 2 and not line.cells[0])
        )

    def _first_data_row(self) -> int:
        """Rows of `name, value` above the header look like data too, so a later heading can win."""
        lines = self.lines
        data = [i for i, own in enumerate(lines) if self._is_data(own)] or [len(lines) - 1]
        first = data[0]
        for i, line in enumerate(lines):
            if i < first or i > data[-1] or not self._is_heading(line):
                continue
            earlier = [lines[k] for k in data if first <= k < i]
            before = sum(own.count("value", self.values) for own in earlier)
            after = sum(lines[k].count("value", self.values) for k in data if k > i)
            own_header = self._header_above(first)
            wider = len(line.filled) > max(
                (len(own.filled) for own in earlier + own_header), default=0
            )
            set_apart = line.row.line > lines[i - 1].row.line + 1 or len(lines[i - 1].filled) == 1
            all_text = line.count("text", self.values) == len(self.values)
            like_settings = all(len(own.filled) <= 2 and own.kinds[0] == "text" for own in earlier)
            if wider or (
                all_text
                and like_settings
                and after >= before
                and (set_apart or not own_header or 0 in self.values)
            ):
                first = next(k for k in data if k > i)
        return first

    def _header_above(self, first: int) -> list[Line]:
        """The nearest heading, with those directly over it."""
        lines = self.lines
        last = next((i for i in reversed(range(first)) if self._is_heading(lines[i])), None)
        if last is None:
            return []
        block = [lines[last]]
        for line in reversed(lines[max(last + 1 - MOST_HEADER_ROWS, 0) : last]):
            is_group = len(line.filled) > 1 or not line.cells[0]
            if (
                line.row.line != block[0].row.line - 1
                or line.is_comment
                or not is_group
                or self._is_data(line)
            ):
                break
            block.insert(0, line)
        if block[-1].is_comment and len(block[-1].filled) - (block[-1].filled[0] in "#%") > len(
            self.data[0].cells
        ):
            return []  # a comment that happens to hold delimiters
        return block if not block[-1].is_comment or len(block[-1].filled) >= self.breadth else []

    def _is_numeric_header(self, position: int, above: list[Line]) -> bool:
        """Years, hours or wavelengths as names: in even steps, unlike the rows under them."""
        line, below = self.lines[position], self.lines[position + 1 : position + 4]
        if not below or (above and len(above[-1].filled) >= len(line.filled) and line.cells[0]):
            return False
        if not above and line.count("text", self.values):
            return True
        steps, years = _even_steps(line), _years(line)
        labels = [j for j in range(len(line.cells)) if j not in self.values]
        if above:
            return years and not _years(below[0]) and not line.count("text", labels[:1])
        named = bool(labels) or line.cells[0] in {"", "0"}
        return (years and not _years(below[0])) or (
            steps and named and not any(map(_even_steps, below))
        )


def _numbers(line: Line) -> list[float]:
    values = [cell for cell, kind in zip(line.cells, line.kinds, strict=True) if kind == "value"]
    return (
        [float(cell) for cell in values]
        if all(re.fullmatch(r"\d+(\.\d+)?", v) for v in values)
        else []
    )


def _even_steps(line: Line) -> bool:
    steps = {round(b - a, 6) for a, b in pairwise(_numbers(line))}
    return len(_numbers(line)) > 2 and len(steps) == 1 and steps.pop() > 0


def _years(line: Line) -> bool:
    numbers = _numbers(line)
    return len(numbers) > 1 and all(
        1900 <= number <= 2100 and number % 1 == 0 for number in numbers
    )
