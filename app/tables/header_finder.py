"""Tell the header from what stands above it and from the data under it.

The plain reading, in which the first full row is the header, wins unless evidence is against it.
"""

from dataclasses import dataclass
from itertools import pairwise

from app.tables.cells import MISSING_TEXT
from app.tables.lines import Line, Shape
from app.tables.numeric_names import are_names, are_years_under, has_odd_label
from app.tables.wording import style_of

MOST_HEADER_ROWS = 3
ROWS_COMPARED = 8


@dataclass
class HeaderFinder:
    """In a `spaced` file, a title splits into cells just as a header does."""

    lines: list[Line]
    shape: Shape
    spaced: bool

    def find(self) -> tuple[list[Line], list[Line]]:
        """The header's rows, and the rows after them."""
        lines, shape = self.lines, self.shape
        if not shape.value_columns:
            first = next(i for i, line in enumerate(lines) if self._spans_the_table(line))
            return [lines[first]], lines[first + 1 :]
        first = self._first_data_row()
        header = self._header_above(first) or self._header_like_markers(first)
        if self._is_numeric_header(first, header):
            header = [*header[1 - MOST_HEADER_ROWS :], lines[first]]
        elif header and _is_dashes(after := lines[lines.index(header[-1]) + 1]):
            header.append(after)
        # Rows between the header and the first value are data with gaps, or notes.
        return header, lines[lines.index(header[-1]) + 1 if header else first :]

    def _spans_the_table(self, line: Line) -> bool:
        """Full, or of full width with a few names left blank."""
        filled, usual = len(line.filled), self.shape.usually_filled
        has_gaps = 2 * filled > usual or (not line.cells[0] and filled == usual - 1)
        return filled >= usual or (has_gaps and len(line.cells) >= self.shape.width)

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
        has_prefix = line.filled[0].endswith(":") or line.is_comment
        is_too_wide = len(line.filled) > shape.width + has_prefix
        if shape.has_only_excuses(line):
            return False
        if all(len(own.cells) != shape.width for own in earlier):
            return True
        if is_too_wide:
            return False
        if all(len(own.filled) < len(line.filled) for own in earlier + their_header):
            return "value" not in line.kinds or not their_header
        like_settings = all(len(own.filled) <= 2 and own.kinds[0] == "text" for own in earlier)
        names_all = shape.misplaced_text(line) == len(shape.value_columns)
        if not (like_settings and names_all):
            return False
        # Among rows of `name, number`, a lone `name, text` may be only a stray cell.
        set_apart = line.number > previous.number + 1 or len(previous.filled) == 1
        labels = {style_of(own.cells[0]) for own in (earlier[-1], line, lines[heading + 1])}
        stands_out = (set_apart and len(labels) > 1) or 0 in shape.value_columns
        more_follow = sum(i > heading for i in data) >= len(earlier)
        return (stands_out and more_follow) if their_header else (stands_out or more_follow)

    def _header_above(self, first: int) -> list[Line]:
        """The nearest heading that is no row of data, with the rows over it that belong to it."""
        lines, shape = self.lines, self.shape
        headings = [i for i in range(first) if shape.is_heading(lines[i])]
        if not headings or self._is_prose_comment(lines[headings[-1]]):
            return []
        if self._is_title_over_numbers(lines[headings[-1]], lines[first:]):
            return []
        last = self._top_of_strays(headings, first)
        block = [lines[last]]
        for line in reversed(lines[max(last + 1 - MOST_HEADER_ROWS, 0) : last]):
            is_apart = (
                line.number < block[0].number - 1 or len(line.cells) < len(block[0].cells) - 2
            )
            if is_apart or line.is_comment or self._is_title_over(line, block[0]):
                break
            if shape.is_data(line):  # a setting, and so are the lines between, unless over units
                return block if shape.is_units(block[-1]) else block[-1:]
            block.insert(0, line)
        return block

    def _is_title_over(self, line: Line, below: Line) -> bool:
        if len(line.filled) == 1 and line.cells[0]:
            return len(below.filled) > 1 or not self.shape.is_units(below)
        return all(line.cells) and self._may_be_title(line) and not self.shape.is_units(below)

    def _is_title_over_numbers(self, line: Line, rows: list[Line]) -> bool:
        """Words that end in a colon, or that read as a title and cannot name the columns."""
        shape = self.shape
        if not (self.spaced and line.is_plain_words and len(shape.value_columns) == shape.width):
            return False
        widths = {shape.width - 1, *(len(row.cells) for row in rows)}  # row labels need no name
        return line.cells[-1].endswith(":") or (
            line.reads_as_title and len(line.cells) not in widths
        )

    def _may_be_title(self, line: Line) -> bool:
        return self.spaced or line.reads_as_title

    def _is_prose_comment(self, line: Line) -> bool:
        words = len(line.filled) - (line.filled[0] in "#%" and len(line.cells) > self.shape.width)
        return line.is_comment and not self.shape.usually_filled <= words <= self.shape.width

    def _top_of_strays(self, headings: list[int], first: int) -> int:
        """Rows like `A, pending` look like headings, so climb past them to a whole header."""
        top = headings[-1]
        later = [line for line in self.lines[first:] if self.shape.is_heading(line)]
        for lower, upper in pairwise(reversed(headings)):
            line, above = self.lines[lower], self.lines[upper]
            is_joined = line.number - above.number == lower - upper
            if not is_joined or above.is_comment or len(above.filled) > self.shape.width:
                break
            others = later + [self.lines[i] for i in headings[1:] if i != lower]
            if not self._is_row_with_strays(line, above, others):
                break
            if _names_all_of(above, self.lines[top]):
                top = upper
        return top

    def _is_row_with_strays(self, line: Line, above: Line, others: list[Line]) -> bool:
        """`others` are the further rows that have text in place of values."""
        shape, texts = self.shape, self.shape.texts(line)
        if shape.values(line):
            return not line.is_years
        if shape.has_only_excuses(line):
            return True
        if shape.is_units(line) or not line.cells[0]:
            return False
        if any(shape.texts(own) == texts and own.cells != line.cells for own in others):
            return True
        # A single row whose text is a phrase, such as `body mass`, is more likely the names.
        is_like_a_cell = bool(others) or all(" " not in text for text in texts)
        if 0 not in shape.value_columns and shape.has_label_like(line.cells[0]):
            is_whole_header = bool(above.cells[0]) and not self.spaced
            return is_like_a_cell and (is_whole_header or len(set(texts)) == 1)
        if len(set(texts)) > 1 or self._may_be_title(above):
            return False
        return bool(others) or len(texts) > 1 or (is_like_a_cell and 0 in shape.value_columns)

    def _header_like_markers(self, first: int) -> list[Line]:
        """Names such as `Na` or `missing` read as missing values, and so make no heading."""
        below = self.lines[first : first + ROWS_COMPARED]
        for line in self.lines[:first]:
            if len(line.cells) == self.shape.width and not line.is_comment:
                names = [line.cells[j] for j in self.shape.value_columns]
                are_words = all(name.isalpha() for name in names)
                if are_words and (
                    set(names).isdisjoint(MISSING_TEXT) or has_odd_label(line, below)
                ):
                    return [line]
        return []

    def _is_numeric_header(self, position: int, above: list[Line]) -> bool:
        line, *below = self.lines[position : position + ROWS_COMPARED]
        if below and above:
            return are_years_under(above[-1], line, below, self.shape)
        return bool(below) and are_names(line, below, self.shape)


def _is_dashes(line: Line) -> bool:
    """Dashes for "no unit" read as missing values, and so make no heading."""
    return set(line.filled) <= {"-", "--", "–", "—"}


def _names_all_of(header: Line, row: Line) -> bool:
    """Whether each cell of a row has a name of its own. The corner of a wide table may be blank."""
    has_blank_corner = not header.cells[0] and len(header.filled) > 1
    return len(set(header.filled)) == len(header.filled) >= len(row.filled) - has_blank_corner
