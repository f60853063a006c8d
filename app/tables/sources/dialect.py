"""How the lines of a text file divide into cells."""

import csv
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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


@dataclass
class Trial:
    """Some lines, split by one delimiter."""

    lines: Sequence[str]
    delimiter: str

    @cached_property
    def rows(self) -> list[list[str]]:
        mark = self.delimiter
        if mark in CELL_PATTERNS:
            return [[unquoted(cell[0]) for cell in spaced_cells(own, mark)] for own in self.lines]
        return [
            next(csv.reader([own], delimiter=mark, skipinitialspace=True)) for own in self.lines
        ]

    @cached_property
    def width(self) -> int:
        return statistics.mode(map(len, reversed(self.rows)))

    @property
    def evenness(self) -> int:
        """How many lines have the usual number of cells, if that is more than one."""
        return sum(len(cells) == self.width for cells in self.rows) if self.width > 1 else 0

    @property
    def has_values(self) -> bool:
        return any(kind_of(cell) == "value" for cells in self.rows for cell in cells[:20])

    @property
    def hides_spaced_numbers(self) -> bool:
        """Whether most lines have a cell that is really several numbers with spaces between."""
        first = self.rows[0]
        if len(first) == self.width > 1 and not re.search(
            r"\S\s\s+\S|\d \d", ",".join(map(str.strip, first))
        ):
            return False  # a header that splits alike vouches for the delimiter
        several = sum(any(_is_several(cell.strip()) for cell in cells) for cells in self.rows)
        return several > len(self.rows) / 2


def find_delimiter(head: Sequence[str]) -> str:
    # Preambles are prose, so judge by the last lines of the head, less any comments.
    lines = [line.rstrip("\n").replace("\0", " ") for line in head if line.strip()]
    lines = ([line for line in lines if not line.startswith("#")] or lines)[-SAMPLE_LINES:]
    if _is_one_column(lines):
        return NO_DELIMITER
    if (marked := _by_mark(lines)) and not marked.hides_spaced_numbers:
        return marked.delimiter
    wide, narrow = Trial(lines, WIDE_SPACES), Trial(lines, SPACES)
    spaced = wide if wide.evenness >= narrow.evenness and not wide.hides_spaced_numbers else narrow
    return spaced.delimiter if spaced.evenness and spaced.has_values else NO_DELIMITER


def _by_mark(lines: Sequence[str]) -> Trial | None:
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    trials = {m: Trial(lines, m) for m, n in counts.items() if n and 2 * n >= len(lines) - 1}
    if len(trials) < 2:
        return next(iter(trials.values()), None)
    sample = "".join(line[:SAMPLE_CHARACTERS] + "\n" for line in lines)
    dialect = Detector().detect(sample, delimiters=list(trials))
    if dialect and dialect.delimiter in trials.keys() - {","}:
        return trials[dialect.delimiter]
    # Commas also stand inside numbers, so they come last among marks that split lines as evenly.
    return max(trials.values(), key=lambda trial: trial.evenness)


def _is_one_column(lines: Sequence[str]) -> bool:
    """One name over cells such as `1,5` or `31 Jan 2024`, which only seem to split."""
    first, *others = (line.strip() for line in lines)
    if re.search(r"[,;|\t]|\s\s", first) or not all(kind_of(own) == "value" for own in others):
        return False
    if any(re.search(r"\t|\s\s", own) or _is_several(own) for own in others):
        return False
    return bool(others) and not len(first.split()) == Trial(others, SPACES).width > 1


def _is_several(cell: str) -> bool:
    if re.search(r"[\d.]\s\s+[-+.\d]", cell):
        return True
    number = r"[-+]?[\d.,]+([eE][-+]?\d+)?"
    is_grouped = re.fullmatch(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?", cell)
    return bool(re.fullmatch(rf"{number}( {number})+", cell)) and not is_grouped
