"""Tell a header of years, doses, dates or wavelengths from a first row of data."""

import re
from itertools import pairwise

from app.tables.lines import Line, Shape
from app.tables.wording import is_year, style_of


def are_names(line: Line, below: list[Line], shape: Shape) -> bool:
    """Whether a table's first row names its columns, though it holds values."""
    is_years = line.is_years and (not below[0].is_years or has_odd_label(line, below))
    if shape.misplaced_text(line) or is_years:
        return True
    if len(shape.value_columns) == len(line.cells) and line.cells[0] not in {"", "0"}:
        return False  # such names need a corner cell, over the rows' labels
    if _rises_evenly(line) and not any(map(_rises_evenly, below)):
        return True
    columns = [
        (line.cells[j], under)
        for j in shape.value_columns
        if j < len(line.cells) and line.kinds[j] == "value" and (under := _values_in(j, below))
    ]
    if not columns or len(below) < 2 or line.cells[0] == "0":
        return False
    if all(_is_another_kind(name, under) for name, under in columns):
        return True
    if all(is_year(name) and not any(map(is_year, under)) for name, under in columns):
        return has_odd_label(line, below) or all(_is_far(*column) for column in columns)
    if not _rises(line):
        return False
    is_long_scale = len(line.numbers) > 5 and not any(map(_rises, below))
    is_rounder = all(_decimals(name) < min(map(_decimals, under)) for name, under in columns)
    is_apart = all(_is_far(*column) for column in columns)
    return is_long_scale or is_rounder or is_apart or has_odd_label(line, below)


def are_years_under(header: Line, line: Line, below: list[Line], shape: Shape) -> bool:
    """Whether years are a header's last row: it leaves the labels blank, or fills gaps above."""
    columns = [j for j in shape.value_columns if j < min(len(header.cells), len(line.cells))]
    columns = [j for j in columns if line.cells[j]]
    if not line.is_years or below[0].is_years:
        return False
    if any(not header.cells[j] for j in columns):
        return True
    goes_on = any(is_year(cell) for j in columns for cell in _values_in(j, below[:1]))
    return not line.cells[0] and not goes_on


def has_odd_label(line: Line, below: list[Line]) -> bool:
    """Such as `sample` over `A`, `B`, `C`, or `Sample` over `S1`, `S2`."""
    style, others = style_of(line.cells[0]), {style_of(own.cells[0]) for own in below}
    is_word = line.kinds[0] == "text" and style in {"lower", "capitalised"}
    return is_word and len(below) > 1 and others <= {"upper", "code", "capitalised"} - {style}


def _values_in(column: int, lines: list[Line]) -> list[str]:
    return [own.cells[column] for own in lines if own.kinds[column : column + 1] == ["value"]]


def _is_another_kind(name: str, under: list[str]) -> bool:
    """A date or `6h` over plain numbers."""
    style = style_of(name)
    return style in {"date", "quantity"} and {*map(style_of, under)} <= {"number", "year"}


def _is_far(name: str, under: list[str]) -> bool:
    """Whether a number has at least two whole digits more than each of those under it."""
    return _whole_digits(name) >= max(map(_whole_digits, under)) + 2


def _whole_digits(cell: str) -> int:
    return len(re.sub(r"\..*|\D", "", cell))


def _decimals(cell: str) -> int:
    return len(cell.replace(",", ".").partition(".")[2])


def _rises(line: Line) -> bool:
    return len(line.numbers) > 2 and all(a < b for a, b in pairwise(line.numbers))


def _rises_evenly(line: Line) -> bool:
    return _rises(line) and len({round(b - a, 6) for a, b in pairwise(line.numbers)}) == 1
