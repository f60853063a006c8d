"""What a user can tell the reader, and the receipt of what it decided by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from app.core.notes import Note
from app.core.spec import Strict
from app.core.table import ColumnSummary
from app.errors import AmbiguousTableError, listing

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class ReadOptions(Strict):
    """Each is worked out from the file unless it is given."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    header_row: int | None = Field(None, ge=0, description="A line number; 0 for no header.")
    missing: list[str] = Field([], description="Further markers of a missing value.")
    category: list[str] = Field([], description="Columns to read as categories.")
    number: list[str] = Field([], description="Columns to read as numbers.")
    date: list[str] = Field([], description="Columns to read as dates.")
    verbatim: list[str] = Field([], description="Columns to keep as text, exactly as spelled.")
    skip_line: list[int] = Field([], description="Lines to leave out.")
    keep_line: list[int] = Field([], description="Lines to keep, though they look like no data.")

    def for_reading(self) -> "ReadOptions":
        """Without the fields that a subclass adds."""
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name if name and "a".encode(name) else None
        except LookupError:
            raise ValueError("should be an encoding such as utf-8, gbk or cp1252") from None

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = text and DELIMITER_NAMES.get(text, text)
        if text is not None and (len(text.encode()) != 1 or text in '"\r\n\0'):
            raise ValueError("should be one ASCII character, `tab` or `space`")
        return text


class Choice(BaseModel):
    """Options to add, to read the file another way."""

    label: str
    options: dict[str, Any]


class ReadingNote(Note):
    fix: Choice | None = None


class StoredTable(BaseModel):
    n_rows: int
    columns: list[ColumnSummary]
    notes: list[ReadingNote]


@dataclass
class Receipt:
    """Notes that say the same of several columns are merged into one."""

    _entries: dict[tuple[str, str], tuple[list[str], Choice | None]] = field(default_factory=dict)

    def add(self, code: str, message: str, fix: Choice | None = None) -> None:
        self._entries[code, message] = [], fix

    def about(self, column: str, code: str, message: str, fix: Choice | None = None) -> None:
        """The message is given the columns' names as its subject."""
        columns, first = self._entries.setdefault((code, message), ([], fix))
        if columns and first and fix:
            for name, values in fix.options.items():
                if values == [column]:
                    first.options[name].append(column)
        columns.append(column)

    @property
    def notes(self) -> list[ReadingNote]:
        return [
            ReadingNote(code=code, message=f"{listing(names)}: {text}" if names else text, fix=fix)
            for (code, text), (names, fix) in self._entries.items()
        ]


def choice(label: str, **options: Any) -> Choice:
    return Choice(label=label, options=options)


def question(detail: str, *choices: Choice) -> AmbiguousTableError:
    return AmbiguousTableError(detail, choices=[own.model_dump() for own in choices])


def name_lines(lines: Sequence[int], most: int = 8) -> str:
    """Such as "lines 1–3, 9"."""
    runs: list[list[int]] = []
    for line in sorted(lines):
        if runs and line == runs[-1][1] + 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in runs[:most])
    rest = sum(b - a + 1 for a, b in runs[most:])
    return f"line{'s' * (len(lines) > 1)} {shown}" + (f" and {rest:,} more" if rest else "")


def excerpt(cell: str) -> str:
    """A cell, short enough to quote in a message."""
    text = " ".join(cell.replace("`", "'").split())
    return f"`{text[:40]}{'…' * (len(text) > 40)}`"
