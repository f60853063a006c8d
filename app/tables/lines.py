"""A file's first rows, and the part that each can play: data, heading or remark."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from app.tables.cells import Kind, kind_of, tidy_name
from app.tables.sources.base import Row

COMMENT = re.compile(r"(#+|%|//)(?!N/A|DIV/|VALUE|REF|NAME|NUM|NULL)\s*")
RULE = re.compile(r"[-=_+|: ]{3,}|```\w*")


@dataclass(eq=False)
class Line:
    row: Row

    @property
    def number(self) -> int:
        return self.row.line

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
    def is_blank(self) -> bool:
        """Empty, or only a ruled line."""
        return all(RULE.fullmatch(cell) for cell in self.filled)

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.filled[0]))

    @property
    def is_years(self) -> bool:
        numbers = self._numbers
        return len(numbers) > 1 and all(1900 <= n <= 2100 and n % 1 == 0 for n in numbers)

    @property
    def rises_evenly(self) -> bool:
        steps = {round(b - a, 6) for a, b in pairwise(self._numbers)}
        return len(self._numbers) > 2 and len(steps) == 1 and steps.pop() > 0

    @cached_property
    def _numbers(self) -> list[float]:
        values = [c for c, kind in zip(self.cells, self.kinds, strict=True) if kind == "value"]
        plain = all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", value) for value in values)
        return [float(value) for value in values] if plain else []


class Shape:
    """The table proper: the rows, all of one width, that hold the most values between them."""

    def __init__(self, lines: list[Line]) -> None:
        weights: Counter[int] = Counter()
        for line in lines:
            weights[len(line.cells)] += line.kinds.count("value") * (not line.is_comment)
        widest = max(weights, key=lambda width: (weights[width], width))
        rows = [line for line in lines if len(line.cells) == widest and "value" in line.kinds]
        kinds = [Counter(column) for column in zip(*(row.kinds for row in rows), strict=True)]
        self.value_columns = [
            j for j, own in enumerate(kinds) if own["value"] >= max(own["text"], 1)
        ]
        self.width = statistics.mode(len(row.cells) for row in rows or lines)
        self.usually_filled = statistics.median_high(len(row.filled) for row in rows or lines)

    def values(self, line: Line) -> int:
        return self._count(line, "value")

    def misplaced_text(self, line: Line) -> int:
        """Cells of text in columns that hold values."""
        return self._count(line, "text")

    def is_data(self, line: Line) -> bool:
        # `#12` may be a label, but `# 12 points` is a remark.
        is_remark = line.is_comment and (0 in self.value_columns or line.filled[0][1:2] == " ")
        return self.values(line) > self.misplaced_text(line) and not is_remark

    def is_heading(self, line: Line) -> bool:
        """Text where values belong, and more of it than a title has."""
        if self.is_data(line) or not self.misplaced_text(line):
            return False
        return len(line.filled) > 1 or self.usually_filled == 1 + (not line.cells[0])

    def _count(self, line: Line, kind: Kind) -> int:
        return sum(line.kinds[j] == kind for j in self.value_columns if j < len(line.kinds))
