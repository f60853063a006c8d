"""What a user can tell the reader, and what the reader answers with."""

from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from app.core.notes import Note
from app.core.spec import Strict
from app.core.table import ColumnSummary

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
TYPE_OPTIONS = ("category", "number", "date", "verbatim")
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
