"""Find, in a file's first rows, which are the header and where the data starts."""

from dataclasses import dataclass
from itertools import accumulate

from app.errors import TableError
from app.tables.headers import column_names, is_units_row
from app.tables.lines import COMMENT, Line, Shape
from app.tables.options import Receipt, choice, name_lines
from app.tables.sources.base import Row

MOST_HEADER_ROWS = 3
PROFILE_CELLS = 4_000  # a wide table needs fewer rows to show its shape


@dataclass
class Layout:
    """`value_columns` held numbers or dates in the first rows. `header` is its top row."""

    names: list[str]
    first_line: int
    value_columns: list[int]
    header: list[str]


def find_layout(head: list[Row], header_row: int | None, spaced: bool, receipt: Receipt) -> Layout:
    lines = [Line(row) for row in head if row.line >= (header_row or 0)]
    cells_so_far = accumulate(len(line.row.cells) for line in lines)
    lines = lines[: sum(count < PROFILE_CELLS for count in cells_so_far) + 12]
    lines = [line for line in lines if not line.is_blank]
    if header_row and (not lines or lines[0].number != header_row):
        raise TableError(f"header_row: line {header_row} is empty, or too far down the file.")
    if not lines:
        raise TableError("The file is empty; send a table with a header row.")
    shape = Shape(lines)
    if header_row is None:
        header, body = HeaderFinder(lines, shape).find()
        _note_doubts(header, body, shape, receipt)
    else:
        has_units = len(lines) > 1 and not shape.values(lines[1]) and is_units_row(lines[1].cells)
        size = 1 + has_units if header_row else 0
        header, body = lines[:size], lines[size:]

    first_line = body[0].number if body else lines[-1].number + 1
    used = [line.number for line in header]
    above = (row for row in head if row.line < first_line and row.line not in used)
    if skipped := [row.line for row in above if any(map(str.strip, row.cells))]:
        message = f"Skipped {name_lines(skipped)} above the data; set `header_row` to change that."
        receipt.add("skipped_above", message)
    rows = [_header_cells(line, shape.width, body, spaced) for line in header]
    names = column_names(rows, used, shape.value_columns, receipt) if rows else [""] * shape.width
    values = [j for j in shape.value_columns if j < len(names)]
    return Layout(names, first_line, values, rows[0] if rows else [])


def _note_doubts(header: list[Line], body: list[Line], shape: Shape, receipt: Receipt) -> None:
    if not header:
        fix = choice(f"Use line {body[0].number} as the header", header_row=body[0].number)
        receipt.add("no_header", "The first row looks like data, so the columns are numbered.", fix)
    elif len(header) == 1 and shape.is_data(header[0]):
        message = f"Line {header[0].number} is read as the header, though it holds numbers."
        receipt.add("numeric_header", message, choice("There is no header", header_row=0))


def _header_cells(line: Line, width: int, body: list[Line], spaced: bool) -> list[str]:
    first, *others = line.cells
    marker = COMMENT.match(first)
    is_prefix = first.endswith(":") or (marker and marker[0] == first)
    if is_prefix and len(others) == width:  # `# x y`, or `Data: x y`
        return others
    if marker and marker[0] == "# " and not first.startswith("# of "):
        return [first[2:], *others]
    labels = [row.cells[0] for row in body]
    if spaced and len(line.cells) == width - 1 and len(set(labels)) == len(labels):
        return ["", *line.cells]  # R and pandas print no name over their row labels
    return line.cells


@dataclass
class HeaderFinder:
    lines: list[Line]
    shape: Shape

    def find(self) -> tuple[list[Line], list[Line]]:
        """The header's rows, and the rows after them."""
        lines, shape = self.lines, self.shape
        if not shape.value_columns:
            first = next(
                i for i, own in enumerate(lines) if len(own.filled) >= shape.usually_filled
            )
            return [lines[first]], lines[first + 1 :]
        first = self._first_data_row()
        header = self._header_above(first)
        if self._is_numeric_header(first, header):
            header = [*header[1 - MOST_HEADER_ROWS :], lines[first]]
        elif header and self._is_units(after := lines[lines.index(header[-1]) + 1]):
            header.append(after)
        # Rows between the header and the first value are data with gaps, or notes.
        return header, lines[lines.index(header[-1]) + 1 if header else first :]

    def _is_units(self, line: Line) -> bool:
        """Dashes for "no unit" read as missing values, and so make no heading."""
        return set(line.filled) <= {"-", "--", "–", "—"}

    def _first_data_row(self) -> int:
        """Settings such as `Gain, 10` look like data too, so a later heading can overrule them."""
        lines, shape = self.lines, self.shape
        data = [i for i, line in enumerate(lines) if shape.is_data(line)] or [len(lines) - 1]
        first = data[0]
        for i in range(first, data[-1]):
            if shape.is_heading(lines[i]) and self._overrules(i, first, data):
                first = next(k for k in data if k > i)
        return first

    def _overrules(self, heading: int, first: int, data: list[int]) -> bool:
        lines, shape = self.lines, self.shape
        line, previous = lines[heading], lines[heading - 1]
        earlier = [lines[i] for i in data if first <= i < heading]
        their_header = self._header_above(first)
        if all(len(own.filled) < len(line.filled) for own in earlier + their_header):
            return True
        if all(len(own.cells) != shape.width for own in earlier):
            return True
        like_settings = all(len(own.filled) <= 2 and own.kinds[0] == "text" for own in earlier)
        names_all = shape.misplaced_text(line) == len(shape.value_columns)
        more_follow = sum(i > heading for i in data) >= len(earlier)
        set_apart = line.number > previous.number + 1 or len(previous.filled) == 1
        # Among rows of `name, number`, a lone `name, text` may be only a stray cell.
        is_no_stray = set_apart or not their_header or 0 in shape.value_columns
        return like_settings and names_all and more_follow and is_no_stray

    def _header_above(self, first: int) -> list[Line]:
        """The nearest heading, with the rows directly over it that belong to it."""
        lines, shape = self.lines, self.shape
        last = next((i for i in reversed(range(first)) if shape.is_heading(lines[i])), None)
        if last is None or self._is_prose_comment(lines[last]):
            return []
        while last and self._is_data_with_strays(last):
            last -= 1
        block = [lines[last]]
        for line in reversed(lines[max(last + 1 - MOST_HEADER_ROWS, 0) : last]):
            is_title = len(line.filled) == 1 and bool(line.cells[0])
            is_apart = (
                line.number < block[0].number - 1 or len(line.cells) < len(block[0].cells) - 2
            )
            if is_title or is_apart or line.is_comment or shape.is_data(line):
                break
            block.insert(0, line)
        return block

    def _is_prose_comment(self, line: Line) -> bool:
        words = len(line.filled) - (line.filled[0] in "#%" and len(line.cells) > self.shape.width)
        return line.is_comment and not self.shape.usually_filled <= words <= self.shape.width

    def _is_data_with_strays(self, position: int) -> bool:
        """Whether a row like `A, pending` is data, because a whole header stands right above it."""
        shape, (above, line, *below) = self.shape, self.lines[position - 1 : position + 20]
        is_whole = len(set(above.filled)) == len(above.filled) >= len(line.filled)
        if not (is_whole and shape.is_heading(above) and above.number == line.number - 1):
            return False
        if shape.values(line):
            return not line.is_years
        if shape.misplaced_text(line) > 1 or is_units_row(line.cells):
            return False
        seen_again = any(set(line.filled) & set(own.filled) for own in below)
        same_length = all(len(own.cells[0]) == len(line.cells[0]) for own in below)
        return seen_again or same_length or len(line.filled) > 2

    def _is_numeric_header(self, position: int, above: list[Line]) -> bool:
        """Years, hours or wavelengths as names, unlike the rows under them."""
        line, *below = self.lines[position : position + 4]
        if not below:
            return False
        is_years = line.is_years and not below[0].is_years
        if above:  # then only as a last row of the header, which leaves the labels blank
            return is_years and (len(above[-1].filled) < len(line.filled) or not line.cells[0])
        has_labels = len(self.shape.value_columns) < len(line.cells) or line.cells[0] in {"", "0"}
        is_scale = has_labels and line.rises_evenly and not any(own.rises_evenly for own in below)
        return is_years or is_scale or bool(self.shape.misplaced_text(line))
