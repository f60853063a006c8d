"""The delimiters, and how lines that are lined up by spaces divide into cells."""

import re
import statistics

from app.tables.sources.base import HEAD_ROWS, Row

MARKS = "\t;|,"  # commas also stand inside numbers, so they come last
NO_DELIMITER = "\x1f"
SPACES, WIDE_SPACES = " ", "  "  # runs of any white space; runs of two or more, or a tab
_CELL_PATTERNS = {
    SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t\n]+'),
    WIDE_SPACES: re.compile(r"[^ \t\n]+(?: [^ \t\n]+)*"),
}
NAME_WITH_UNIT = re.compile(r"\S+(?: [(\[].*?[)\]])?")


def is_spaced(delimiter: str | None) -> bool:
    return delimiter in _CELL_PATTERNS


def spaced_rows(lines: list[str], mark: str, first_line: int, width: int | None) -> list[Row]:
    """A row with too few cells is placed by position, under the cells of the full rows."""
    found = [spaced_cells(line, mark) for line in lines]
    full = [cells for cells in found if len(cells) == width][:HEAD_ROWS]
    spans = [
        (min(c.start() for c in own), max(c.end() for c in own)) for own in zip(*full, strict=True)
    ]
    usual = width or statistics.mode([len(cells) for cells in reversed(found) if cells] or [0])
    rows = []
    for line, cells in enumerate(found, first_line):
        texts = [unquoted(cell[0]) for cell in cells]
        if width is None and len(cells) > usual:
            texts = _spaced_names(lines[line - first_line], usual) or texts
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


def spaced_cells(line: str, delimiter: str) -> list[re.Match[str]]:
    return list(_CELL_PATTERNS[delimiter].finditer(line))


def _spaced_names(line: str, width: int) -> list[str] | None:
    """A header such as `Time (s)  Air temp`, whose names hold spaces though its cells do not."""
    if has_numbers(line) or re.match(r"\s*(#|\S+:\s)", line):
        return None
    splits = _CELL_PATTERNS[WIDE_SPACES].findall(line), NAME_WITH_UNIT.findall(line)
    return next((names for names in splits if len(names) == width), None)


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def has_numbers(line: str) -> bool:
    """Whether a number stands at the start of a cell, whichever the delimiter is."""
    return bool(re.search(rf"(^|[{MARKS} ])[^\w\s(\[]{{0,2}}\d", line))
