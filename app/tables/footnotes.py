"""Tell notes, headings and a second table from rows of data that only have gaps or stray text."""

import re
from dataclasses import dataclass

from app.tables.cells import Kind
from app.tables.layout import Layout
from app.tables.lines import Line
from app.tables.totals import SUMMARY_LABEL
from app.tables.wording import is_excuse, is_sentence, is_year, style_of

NOTE_OPENING = (
    r"(?i)^\s*((notes?|anmerkung|exported|generated|printed)\b[^:,]{0,12}[:：]"
    r"|(sources?|source\(s\)|data sources?|quelle|fuente) ?[:：]"
    r"|(copyright|(data )?as of|last updated) |\([0-9]+ rows?( affected)?\)|n = [0-9]"
    r"|注[:：0-9]|[备備]注|[资資]料[来來]源|数据来源|[*†‡©※]+ ?\w|# )"
)


@dataclass
class Suspect:
    """A row that may not be data. `count` is how many cells it had in the file.

    It is `set_apart` if the line above was skipped, and `at_end` if no plain row follows it.
    """

    line: Line
    count: int
    set_apart: bool
    at_end: bool
    layout: Layout

    @property
    def starts_a_table(self) -> bool:
        line, layout = self.line, self.layout
        names = [line.cells[j] for j in layout.value_columns if line.kinds[j] == "text"]
        are_names = len(set(names)) > 1 and max(map(len, line.filled)) < 30
        has_label = line.cells[0] != "".join(layout.header[:1]) and self._has_usual_label
        is_row = has_label or "value" in self._kinds or all(map(is_excuse, names))
        return self.set_apart and self._is_even and are_names and not is_row

    @property
    def is_note(self) -> bool:
        if re.match(NOTE_OPENING, self._opening):
            return not self._is_whole_row
        if "value" in self._kinds or not self.layout.value_columns:
            return self._is_uneven_remark
        if "missing" in self._kinds and not self._starts_wrong:
            return False
        if self.count > len(self.line.cells):
            return self._is_remark_with_commas
        # No values at all: a label with its values missing is data, and anything odder is not.
        if len(self.line.filled) == 1 < len(self.line.cells):
            is_odd = self.set_apart or not self._is_even or "text" in self._kinds
            return is_odd or (self._is_long and not self.is_long_label)
        return sum([self._is_long, self.set_apart or self._starts_wrong, not self._is_even]) > 1

    @property
    def is_long_label(self) -> bool:
        """A long name alone in the first column, which may be a row with all its values missing."""
        line = self.line
        is_alone = line.filled == line.cells[:1] and len(line.cells) > 1
        is_name = not is_sentence(self._opening) or self._has_usual_label
        return is_alone and self._is_long and is_name and not line.is_comment

    @property
    def is_stray_cell(self) -> bool:
        """A word in a row of the right width, in line with the rows above."""
        is_marked = self._is_long or re.match(NOTE_OPENING, self._opening)
        return self._is_even and not self.set_apart and not is_marked

    @property
    def _is_whole_row(self) -> bool:
        """Opening like a note, but whole, as `*Peru, 3, 4` is and `Copyright ACME, 2024` is not."""
        cells = self.line.cells
        if not self._is_even or "text" in self._kinds:
            return False
        if "value" not in self._kinds:
            is_full = len(cells) > 1 and all(cells) and not is_year(cells[-1])
            is_marked_label = (
                len(cells) > 1 and re.match(r"[*†‡]\w", self._opening) and not self.at_end
            )
            is_prose = self._is_long or re.search("[:：]", self._opening)
            return bool(is_full or is_marked_label) and not (self.set_apart or is_prose)
        if len(cells) > 2:
            return True
        is_dated = is_year(cells[-1]) and self.layout.last_style != "year"
        is_phrase = " " in self._opening or ":" in self._opening
        return len(cells) == 2 and not (is_phrase and (self.set_apart or is_dated))

    @property
    def _is_uneven_remark(self) -> bool:
        """Such as `Prepared on March 3, 2024`, whose second half passes for a value."""
        if self._is_even or re.match(SUMMARY_LABEL, self._opening):
            return False
        if self.count > len(self.line.cells):
            return self._starts_wrong and (self.set_apart or self._is_long)
        words = len(self._opening.split())
        is_alone = self.count == 1 and words > 2
        is_prose = is_sentence(self._opening) or is_alone or (self.set_apart and words > 1)
        return self._starts_wrong or (self.at_end and is_prose and self.line.kinds[0] == "text")

    @property
    def _is_remark_with_commas(self) -> bool:
        """Among the data, a row with too many cells is a fault to report, however it is worded."""
        if self.line.is_comment or self.set_apart:
            return True
        if self._starts_wrong and (self._is_long or self.at_end):
            return True
        return (
            self.at_end
            and len(self._opening.split()) > 1
            and is_sentence(" ".join(self.line.filled))
        )

    @property
    def _opening(self) -> str:
        return self.line.filled[0]

    @property
    def _kinds(self) -> list[Kind]:
        return [self.line.kinds[j] for j in self.layout.value_columns]

    @property
    def _is_even(self) -> bool:
        return self.count == len(self.line.cells)

    @property
    def _is_long(self) -> bool:
        return len(self._opening.split()) > 3 or len(self._opening) > 30 or self.line.is_comment

    @property
    def _starts_wrong(self) -> bool:
        return 0 in self.layout.value_columns and self.line.kinds[0] == "text"

    @property
    def _has_usual_label(self) -> bool:
        return (
            self.line.kinds[0] == "text" and style_of(self.line.cells[0]) == self.layout.first_style
        )
