"""How the lines of a text file divide into cells."""

import csv
import re
import statistics
from collections.abc import Sequence

from clevercsv import Detector

from app.tables.cells import kind_of

SPACES, WIDE_SPACES = " ", "  "  # runs of any white space; runs of two or more, or a tab
NO_DELIMITER = "\x1f"
CELL_PATTERNS = {
    SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t\n]+'),
    WIDE_SPACES: re.compile(r"[^ \t\n]+(?: [^ \t\n]+)*"),
}
SAMPLE_LINES, SAMPLE_CHARACTERS = 24, 1_000


def spaced_cells(line: str, delimiter: str) -> list[re.Match[str]]:
    return list(CELL_PATTERNS[delimiter].finditer(line))


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def find_delimiter(lines: Sequence[str]) -> str:
    # Preambles are prose, so judge by the last lines of the head, less any comments.
    lines = [line.rstrip("\n") for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    lines = lines[-SAMPLE_LINES:]
    sample = "\n".join(line[:SAMPLE_CHARACTERS] for line in lines) + "\n"
    present = [
        mark
        for mark in "\t;|,"
        if 2 * sum(mark in line for line in lines) >= len(lines) - 1 and mark in sample
    ]
    marks = present
    if len(present) > 1:
        dialect = Detector().detect(sample, delimiters=present)
        marks = [dialect.delimiter] if dialect and dialect.delimiter in present else present
        # Commas also stand inside numbers, so a mark that splits every line alike beats them.
        marks = [
            m for m in present if marks[0] == "," and _evenness(lines, m) >= _evenness(lines, ",")
        ] or marks
    if marks and not _hides_spaced_numbers(lines, marks[0]):
        return marks[0]
    best = max(
        WIDE_SPACES,
        SPACES,
        key=lambda d: (_evenness(lines, d), -_width(lines, d) * _has_gaps(lines, d)),
    )
    if _hides_spaced_numbers(lines, best):
        best = SPACES
    has_values = any(kind_of(cell) == "value" for cell in _split(lines, best)[len(lines) // 2])
    is_one_column = sum(kind_of(line.strip()) == "value" for line in lines) >= len(lines) - 1
    if (
        (is_one_column and len(_split(lines, best)[0]) == 1)
        or not has_values
        or _width(lines, best) < 2
    ):
        return NO_DELIMITER
    return best


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter in CELL_PATTERNS:
        return [[unquoted(cell[0]) for cell in spaced_cells(line, delimiter)] for line in lines]
    return [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]


def _width(lines: Sequence[str], delimiter: str) -> int:
    return statistics.mode(map(len, reversed(_split(lines, delimiter))))


def _evenness(lines: Sequence[str], delimiter: str) -> int:
    """How many lines have the usual number of cells, if that is more than one."""
    width = _width(lines, delimiter)
    return sum(len(cells) == width for cells in _split(lines, delimiter)) if width > 1 else 0


def _has_gaps(lines: Sequence[str], delimiter: str) -> bool:
    return _width(lines, delimiter) > 1


def _hides_spaced_numbers(lines: Sequence[str], delimiter: str) -> bool:
    """Whether most lines have a cell that is really several numbers with spaces between them."""

    def is_several(cell: str) -> bool:
        words = cell.split(" ")
        if re.search(r"[\d.]\s\s+[-+.\d]", cell):
            return True
        numbers = [word for word in words if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", word)]
        grouped = re.fullmatch(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?", cell)
        return len(numbers) == len(words) > 1 and not grouped

    rows = _split(lines, delimiter)
    has_plain_header = len(rows[0]) == len(rows[-1]) > 1 and not any(
        re.search(r"\s\s|\d \d", c.strip()) for c in rows[0]
    )
    several = sum(any(is_several(cell.strip()) for cell in cells) for cells in rows)
    return several > len(rows) / 2 and not has_plain_header
