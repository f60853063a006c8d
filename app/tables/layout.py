"""Find, in a file's first rows, which are the header and where the data starts."""

import statistics
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from app.errors import TableError
from app.tables.header_finder import HeaderFinder
from app.tables.headers import column_names
from app.tables.levels import level_keys
from app.tables.lines import COMMENT, Line, Shape
from app.tables.receipt import Receipt, choice, name_lines
from app.tables.sources.base import Row
from app.tables.sources.splitting import SPACES, is_spaced

PROFILE_CELLS = 4_000  # a wide table needs fewer rows to show its shape


@dataclass
class Layout:
    """`value_columns` held numbers or dates in the first rows. `header` is its top row.

    `first_style` and `last_style` are the usual styles of the outer columns' cells.
    """

    names: list[str]
    first_line: int
    value_columns: list[int]
    header: list[str]
    first_style: str = ""
    last_style: str = ""


def find_layout(
    head: list[Row], header_row: int | None, delimiter: str | None, receipt: Receipt
) -> Layout:
    lines = [Line(row) for row in head if row.line >= (header_row or 0)]
    cells_so_far = accumulate(len(line.row.cells) for line in lines)
    lines = lines[: sum(count < PROFILE_CELLS for count in cells_so_far) + 12]
    lines = [line for line in lines if not line.is_blank]
    if header_row and (not lines or lines[0].number != header_row):
        raise TableError(f"header_row: line {header_row} is empty, or too far down the file.")
    if not lines:
        raise TableError("The file is empty; send a table with a header row.")
    shape, spaced = Shape(lines), is_spaced(delimiter)
    if header_row is None:
        header, body = HeaderFinder(lines, shape, spaced).find()
        _note_doubts(header, body, shape, delimiter, receipt)
    else:
        has_units = len(lines) > 1 and shape.is_units(lines[1])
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
    styles = shape.usual_style(0), shape.usual_style(-1)
    return Layout(names, first_line, values, rows[0] if rows else [], *styles)


def line_with_names(head: list[Row], names: Collection[str]) -> int | None:
    """The first line that has all of these names, spelled in any way that means the same."""
    wanted = set(level_keys(pl.Series(list(names), dtype=pl.String)))
    width = statistics.mode([len(row.cells) for row in head if row.cells] or [0])
    # A title may mention the names too, so lines as wide as the table come first.
    for row in sorted(head, key=lambda row: len(row.cells) != width):
        if wanted <= set(level_keys(pl.Series(Line(row).cells, dtype=pl.String))):
            return row.line
    return None


def _note_doubts(
    header: list[Line], body: list[Line], shape: Shape, delimiter: str | None, receipt: Receipt
) -> None:
    if not header:
        fix = choice(f"Use line {body[0].number} as the header", header_row=body[0].number)
        receipt.add("no_header", "The first row looks like data, so the columns are numbered.", fix)
    elif len(header) == 1 and shape.is_data(header[0]):
        message = f"Line {header[0].number} is read as the header, though it holds numbers."
        receipt.add("numeric_header", message, choice("There is no header", header_row=0))
    elif len(header) == 1 and delimiter == SPACES and header[0].is_plain_words:
        line = header[0].number
        message = (
            f"The words of line {line} are read as the columns' names, though they could be a "
            "title over a table with no header."
        )
        fix = choice("It is a title", header_row=0, skip_line=[*range(1, line + 1)])
        receipt.add("maybe_title", message, fix)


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
