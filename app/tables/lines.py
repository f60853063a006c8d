"""A file's first rows, and the part that each can play: data, heading or remark."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from app.tables.cells import Kind, kind_of, tidy_name
from app.tables.sources.base import Row
from app.tables.wording import UNIT, is_excuse, style_of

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
        return len(self.numbers) > 1 and all(1900 <= n <= 2100 and n % 1 == 0 for n in self.numbers)

    @property
    def reads_as_title(self) -> bool:
        """Such as `Results, spring 2024` or `Operator:, Jane`, which only happen to split."""
        first, *others = " ".join(self.filled).split()
        in_sentence_case = first.istitle() and " ".join(others).islower()
        opens_with_a_phrase = first.istitle() and " " in self.filled[0]
        return in_sentence_case or opens_with_a_phrase or self.filled[0].endswith(":")

    @property
    def is_plain_words(self) -> bool:
        """As `Growth data` is, and `x y`, `t_s v_m`, `# time mass` and `Data: y x` are not."""
        has_word = any(re.search(r"[^\W\d]{3}|[\u3040-\u9fff]{2}", cell) for cell in self.cells)
        has_prefix = self.is_comment or self.cells[0].endswith(":")
        return has_word and not has_prefix and not re.search("[_ ]", "".join(self.cells))

    @cached_property
    def numbers(self) -> list[float]:
        values = [c for c, kind in zip(self.cells, self.kinds, strict=True) if kind == "value"]
        plain = all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", value) for value in values)
        return [float(value) for value in values] if plain else []


class Shape:
    """The table proper: the rows, all of one width, that hold the most values between them."""

    def __init__(self, lines: list[Line]) -> None:
        weights: Counter[int] = Counter()
        for line in lines:
            values = line.kinds.count("value") * (not line.is_comment)
            # Prose and settings hold numbers too, but seldom more numbers than words.
            weights[len(line.cells)] += values * (2 if values > line.kinds.count("text") else 1)
        widest = max(weights, key=lambda width: (weights[width], width))
        rows = [line for line in lines if len(line.cells) == widest and "value" in line.kinds]
        kinds = [Counter(column) for column in zip(*(row.kinds for row in rows), strict=True)]
        self.value_columns = [
            j for j, own in enumerate(kinds) if own["value"] >= max(own["text"], 1)
        ]
        typical = rows or [line for line in lines if len(line.cells) > 1] or lines
        self.width = statistics.mode(len(row.cells) for row in typical)
        self.usually_filled = statistics.median_high(len(row.filled) for row in typical)
        self._rows = rows

    def usual_style(self, column: int) -> str:
        cells = [cell for row in self._rows if (cell := row.cells[column])]
        return statistics.mode(map(style_of, cells)) if cells else ""

    def has_label_like(self, label: str) -> bool:
        return style_of(label) in {style_of(row.cells[0]) for row in self._rows}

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

    def texts(self, line: Line) -> list[str]:
        """The text that stands in columns of values."""
        return [line.cells[j] for j in self.value_columns if line.kinds[j : j + 1] == ["text"]]

    def labels(self, line: Line) -> list[str]:
        """The text that stands in the other columns."""
        columns = set(range(len(line.cells))).difference(self.value_columns)
        return [line.cells[j] for j in sorted(columns) if line.kinds[j] == "text"]

    def is_units(self, line: Line) -> bool:
        texts = self.texts(line)
        units = [text for text in texts if UNIT.fullmatch(text)]
        if self.values(line) or not units or 2 * len(units) < len(texts):
            return False
        # Beside a label, a lone `C` or `m` is more likely a stray cell.
        has_label = any(not label.lower().startswith("unit") for label in self.labels(line))
        return not has_label or len(units) > 1 or units[0][0] in "([（"

    def has_only_excuses(self, line: Line) -> bool:
        return all(map(is_excuse, self.texts(line)))

    def _count(self, line: Line, kind: Kind) -> int:
        return sum(line.kinds[j] == kind for j in self.value_columns if j < len(line.kinds))
