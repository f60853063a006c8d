"""Find the delimiter of a text file from its first lines."""

import csv
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from clevercsv import Detector

from app.tables.cells import kind_of
from app.tables.dates import is_date
from app.tables.sources.splitting import (
    MARKS,
    NAME_WITH_UNIT,
    NO_DELIMITER,
    SPACES,
    WIDE_SPACES,
    has_numbers,
    is_spaced,
    spaced_cells,
    unquoted,
)
from app.tables.wording import UNIT

SAMPLE_LINES, SAMPLE_CHARACTERS = 24, 1_000
GLANCE_CELLS = 20
# One number, with a decimal comma or commas between thousands, and perhaps a sign or a unit.
_WITH_A_COMMA = (
    r"[^\w,;|]{0,3}((\d+|\d{1,3}([. ]\d{3})+),\d+|\d{1,3}(,\d{3})+(\.\d+)?)"
    r"([eE][-+]?\d+)?[^\d,;|]{0,6}"
)
_GROUPED_BY_SPACES = r"[-+]?\d{1,3}( \d{3})*([.,]\d+)?"
_HALF_DAY_TIME = r"(?i)\d\d?(:\d\d){1,2} [ap]\.?m\.?"


@dataclass
class Trial:
    """Some lines, split by one delimiter."""

    lines: Sequence[str]
    delimiter: str

    @cached_property
    def rows(self) -> list[list[str]]:
        mark = self.delimiter
        if is_spaced(mark):
            return [[unquoted(cell[0]) for cell in spaced_cells(own, mark)] for own in self.lines]
        return [
            next(csv.reader([own], delimiter=mark, skipinitialspace=True)) for own in self.lines
        ]

    @cached_property
    def width(self) -> int:
        return statistics.mode(map(len, reversed(self.rows)))

    @cached_property
    def table(self) -> list[int]:
        """The most rows with values that stand under a header which splits as they do."""
        valued = [i for i, cells in enumerate(self.rows) if _has_value(cells)]
        tables: dict[int, list[int]] = {}
        for i in valued:
            width = len(self.rows[i])
            if width in tables:
                tables[width].append(i)
            elif i and len(self.rows[i - 1]) == width > 1 and not has_numbers(self.lines[i - 1]):
                tables[width] = [i]
        return max(tables.values(), key=len, default=[])

    @property
    def is_headed(self) -> bool:
        """Whether there is such a table, and it is not a few settings over a longer one."""
        inside = set(self.table)
        others = (line for i, line in enumerate(self.lines) if i not in inside)
        return bool(inside) and len(inside) >= sum(map(_is_mostly_numbers, others))

    @property
    def is_block_in_prose(self) -> bool:
        """Whether a few lines in a row split alike, and all the others are prose."""
        split = [i for i, cells in enumerate(self.rows) if len(cells) > 1]
        is_block = len(split) > 2 and split[-1] - split[0] < len(split)
        if not is_block or len({len(self.rows[i]) for i in split}) > 1:
            return False
        others = [*self.lines[: split[0]], *self.lines[split[-1] + 1 :]]
        are_prose = all(len(own.split()) > 2 and not _is_mostly_numbers(own) for own in others)
        return len(others) > len(split) and are_prose

    @property
    def evenness(self) -> int:
        """How many lines have the usual number of cells, if that is more than one."""
        return sum(len(cells) == self.width for cells in self.rows) if self.width > 1 else 0

    @property
    def has_values(self) -> bool:
        return any(map(_has_value, self.rows))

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
    """A header that splits as its rows do settles it. Failing that, the evenest split does."""
    lines = _content(head)
    marks = [mark for mark in MARKS if any(mark in line for line in lines)]
    if headed := [trial for mark in marks if (trial := Trial(lines, mark)).is_headed]:
        best = max(headed, key=lambda trial: len(trial.table))
        if not Trial(
            lines[best.table[0] - 1 :][:SAMPLE_LINES], best.delimiter
        ).hides_spaced_numbers:
            return best.delimiter
    if blocks := [mark for mark in marks if Trial(lines, mark).is_block_in_prose]:
        return blocks[0]
    top, rows = _sample(lines)
    if _may_be_one_column(top, rows) and (not _split_alike(top, rows) or _are_phrases(rows)):
        return NO_DELIMITER
    sample = [top, *rows]
    wide, narrow = Trial(sample, WIDE_SPACES), Trial(sample, SPACES)
    spaced = wide if wide.evenness >= narrow.evenness and not wide.hides_spaced_numbers else narrow
    spaces_fit = spaced.is_headed and not re.search(f"[{MARKS}]", top)
    if not spaces_fit and (marked := _by_mark(sample)) and not marked.hides_spaced_numbers:
        return marked.delimiter
    return spaced.delimiter if spaced.evenness and spaced.has_values else NO_DELIMITER


def spaces_are_in_doubt(head: Sequence[str]) -> bool:
    """Whether the lines make sense both whole and split, as `start time` over timestamps does."""
    top, rows = _sample(_content(head))
    if not (_may_be_one_column(top, rows) and _split_alike(top, rows)):
        return False
    stems = {re.sub(r" [0-9]+$", "", row.strip()) for row in rows}  # `Plot 1`, `Plot 2`
    are_numbered = len(stems) == 1 < len(rows) and kind_of(stems.pop()) == "text"
    are_grouped = all(re.fullmatch(_GROUPED_BY_SPACES, row.strip()) for row in rows)
    return are_numbered or are_grouped or _are_phrases(rows)


def _content(head: Sequence[str]) -> list[str]:
    lines = [line.rstrip("\n").replace("\0", " ") for line in head if line.strip()]
    return [line for line in lines if not line.startswith("#")] or lines


def _sample(lines: list[str]) -> tuple[str, list[str]]:
    """What may be the header, and some of the rows under it."""
    top, *rows = _without_prose(lines)
    return top, rows[-SAMPLE_LINES:]


def _without_prose(lines: list[str]) -> list[str]:
    """From the line over the first rows of numbers to the last of them, if there are such rows."""
    lines = [line for line in lines if not _is_remark(line)] or lines
    places = [i for i, line in enumerate(lines) if _is_mostly_numbers(line)]
    if len(places) < 2 or 2 * len(places) < places[-1] - places[0]:
        return lines
    # A title such as `Table 1` is half numbers too.
    start = next((i for i in places[:3] if _starts_with_a_number(lines[i])), places[0])
    return lines[max(start - 1, 0) : places[-1] + 1]


def _by_mark(lines: Sequence[str]) -> Trial | None:
    counts = {mark: sum(mark in line for line in lines) for mark in MARKS}
    trials = [Trial(lines, m) for m, n in counts.items() if n and 2 * n >= len(lines) - 1]
    most = max((trial.evenness for trial in trials), default=0)
    evenest = {trial.delimiter: trial for trial in trials if trial.evenness == most}
    if len(evenest) > 1:
        sample = "".join(line[:SAMPLE_CHARACTERS] + "\n" for line in lines)
        dialect = Detector().detect(sample, delimiters=list(evenest))
        if dialect and dialect.delimiter in evenest.keys() - {","}:
            return evenest[dialect.delimiter]
    return next(iter(evenest.values()), None)


def _may_be_one_column(name: str, rows: Sequence[str]) -> bool:
    """One name over cells such as `1,5`, `31 Jan 2024` or `Plot 3`, which only seem to split."""
    cells = [row.strip() for row in rows]
    is_row = has_numbers(name) and (
        _starts_with_a_number(name) or not all(map(_starts_with_a_number, cells[:3]))
    )
    if not cells or is_row or re.search(rf"[{MARKS}]|\s\s", name.strip()):
        return False
    if any(re.search(r"\t|\s\s", cell) or _is_several(cell) for cell in cells):
        return False
    return sum(map(_is_one_cell, cells)) > 0.75 * len(cells)


def _split_alike(name: str, rows: Sequence[str]) -> bool:
    """Whether a name has as many words as the rows under it. `mass (kg)` has one."""
    if re.fullmatch(r'"[^"]*"', name.strip()):
        return False
    return len(NAME_WITH_UNIT.findall(name)) == Trial(rows, SPACES).width > 1


def _are_phrases(rows: Sequence[str]) -> bool:
    """Whether the words of each row make one value: a date, a time, or an amount in one unit."""
    cells = [cell for row in rows if kind_of(cell := row.strip()) != "missing"]
    units = {cell.partition(" ")[2] for cell in cells if kind_of(cell) == "value"}
    if len(units) == 1 and UNIT.fullmatch(units.pop()):
        return True
    if all(re.fullmatch(_GROUPED_BY_SPACES, cell) for cell in cells):
        return any(" " not in cell for cell in cells)  # `950` among `1 200` and `3 400`
    moments = [cell for cell in cells if is_date(cell) or re.fullmatch(_HALF_DAY_TIME, cell)]
    # `Feb 1250` is more likely a month and an amount.
    are_amounts = any(re.fullmatch(r"\D+ (?!19|20)\d{4}", cell) for cell in moments)
    return len(moments) > 0.75 * len(cells) and not are_amounts


def _is_one_cell(text: str) -> bool:
    if re.search(f"[{MARKS}]", text):
        return is_date(text) or bool(re.fullmatch(_WITH_A_COMMA, text.strip('"')))
    return kind_of(text) == "value" or sum(kind_of(word) == "value" for word in text.split()) < 2


def _is_remark(line: str) -> bool:
    """Such as `Gain: 10` or `Note 2: see the manual`."""
    return bool(re.fullmatch(rf"[^\W\d][^{MARKS}]*: [^{MARKS}]*", line))


def _has_value(cells: Sequence[str]) -> bool:
    return any(kind_of(cell.strip()) == "value" for cell in cells[:GLANCE_CELLS])


def _starts_with_a_number(line: str) -> bool:
    return has_numbers("".join(re.findall(rf"[^{MARKS} ]+", line[:SAMPLE_CHARACTERS])[:1]))


def _is_mostly_numbers(line: str) -> bool:
    pieces = re.findall(rf"[^{MARKS} ]+", line[:SAMPLE_CHARACTERS])
    return 2 * sum(map(has_numbers, pieces)) >= len(pieces) > 0 and not _is_remark(line)


def _is_several(cell: str) -> bool:
    if re.search(r"[\d.]\s\s+[-+.\d]", cell):
        return True
    number = r"[-+]?[\d.,]+([eE][-+]?\d+)?"
    is_grouped = re.fullmatch(_GROUPED_BY_SPACES, cell)
    return bool(re.fullmatch(rf"{number}( {number})+", cell)) and not is_grouped
