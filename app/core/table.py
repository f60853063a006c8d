"""Typed columns, as the engine reads them. The arrays may be maps of files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from app.core.arrays import Integers, Mask
from app.errors import SpecError, suggestion

ColumnType = Literal["number", "category", "date"]
RowSelection = slice | Integers
EPOCH = datetime(1970, 1, 1)


class ColumnSummary(BaseModel):
    """Dates are summarised as they are stored: in days since 1970."""

    name: str
    type: ColumnType
    missing: int = 0
    stray: int = 0  # of the missing values, those that were text among numbers or dates
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    sd: float | None = None
    n_levels: int | None = None
    common_levels: list[str] = []
    mean_length: float | None = None


@dataclass
class Column:
    """Numbers and dates are float64, NaN if missing; categories index `levels`, -1 if missing.

    `appended` holds the rows of a separate test dataset, which follow `values`. If `reopen` gives
    `values` again, a pickled column leaves them out.
    """

    summary: ColumnSummary
    values: NDArray[Any]
    load_levels: Callable[[], list[str]] = list
    appended: NDArray[Any] | None = None
    reopen: Callable[[], NDArray[Any]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        values = None if self.reopen else self.values
        return _unpickled, (self.summary, values, self.load_levels, self.appended, self.reopen)

    @property
    def type(self) -> ColumnType:
        return self.summary.type

    @cached_property
    def levels(self) -> list[str]:
        return self.load_levels()

    def read(self, rows: RowSelection = slice(None)) -> NDArray[Any]:
        if self.appended is None:
            return self.values[rows]
        first = len(self.values)
        if isinstance(rows, slice) and rows.stop is not None and rows.stop <= first:
            return self.values[rows]
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(first + len(self.appended)))
        own = self.values.take(rows, mode="clip")
        extra = self.appended.take(rows - first, mode="clip")
        return np.where(rows < first, own, extra)

    def part(self, rows: slice) -> "Column":
        if rows.stop > len(self.values) or self.reopen is None:
            values = self.values[rows] if self.appended is None else self.read(rows)
            return Column(self.summary, values, self.load_levels)
        reopen = partial(_sliced, self.reopen, rows)
        return Column(self.summary, self.values[rows], self.load_levels, reopen=reopen)

    def is_missing(self, rows: RowSelection = slice(None)) -> Mask:
        values = self.read(rows)
        missing: Mask = values < 0 if self.type == "category" else np.isnan(values)
        return missing

    def cells(self, rows: RowSelection) -> list[float | str | None]:
        """Values as JSON gives them."""
        values = self.read(rows).tolist()
        if self.type == "category":
            return [None if code < 0 else self.levels[code] for code in values]
        show = date_label if self.type == "date" else float
        return [None if value != value else show(value) for value in values]


def _sliced(reopen: Callable[[], NDArray[Any]], rows: slice) -> NDArray[Any]:
    return reopen()[rows]


def _unpickled(summary: ColumnSummary, values: Any, *others: Any) -> Column:
    column = Column(summary, values, *others)
    return replace(column, values=column.reopen()) if column.reopen else column


@dataclass
class Table:
    """`twins` gives each row the first row identical to it, if the table has copied rows."""

    n_rows: int
    columns: dict[str, Column]
    twins: Integers | None = None

    def column(self, name: str, field: str) -> Column:
        """The column that the spec's `field` names."""
        if name not in self.columns:
            raise SpecError(field, f"no column `{name}`; {suggestion(name, self.columns)}")
        return self.columns[name]

    def with_test_rows(self, other: "Table", names: Iterable[str]) -> "Table":
        """This table with the rows of `other` after its own. Only `names` gain the new rows."""
        joined = {
            name: _join(self.columns[name], other.column(name, "test.dataset")) for name in names
        }
        return Table(self.n_rows + other.n_rows, self.columns | joined, self.twins)

    def repeated(self, n_rows: int, varied: Column) -> "Table":
        """A table of one row, `n_rows` times over, but for one column that varies."""
        columns = {
            name: Column(own.summary, np.repeat(own.values, n_rows), own.load_levels)
            for name, own in self.columns.items()
        }
        return Table(n_rows, columns | {varied.summary.name: varied})

    def pad(self, name: str) -> None:
        """Give a column that the test rows lack a missing value for each of them."""
        column = self.columns[name]
        blank = -1 if column.type == "category" else np.nan
        appended = np.full(self.n_rows - len(column.values), blank, dtype=column.values.dtype)
        self.columns[name] = replace(column, appended=appended)


def category_column(name: str, labels: list[str | None]) -> Column:
    levels = sorted({label for label in labels if label is not None})
    codes = {level: code for code, level in enumerate(levels)}
    values = np.array([-1 if label is None else codes[label] for label in labels], dtype=np.int32)
    summary = ColumnSummary(name=name, type="category", missing=labels.count(None))
    return Column(summary, values, lambda: levels)


def _join(own: Column, other: Column) -> Column:
    name = own.summary.name
    missing = own.summary.missing + other.summary.missing
    summary = ColumnSummary(name=name, type=own.type, missing=missing)
    if own.type != "category":
        if other.type != own.type:
            message = f"`{name}` is a {own.type} in the dataset but a {other.type} in the test rows"
            raise SpecError("test.dataset", f"{message}; give both the same kind of value")
        return Column(summary, own.values, appended=other.values, reopen=own.reopen)
    if other.type != "category":
        cells = other.cells(slice(None))
        other = category_column(name, [None if c is None else level_label(c) for c in cells])
    levels = list(dict.fromkeys(own.levels + other.levels))
    codes = {level: code for code, level in enumerate(levels)}
    recode = np.array([*(codes[level] for level in other.levels), -1], dtype=np.int32)
    return Column(summary, own.values, levels.copy, recode[other.values], own.reopen)


def level_label(value: bool | float | str) -> str:
    """The one spelling of a value as a level: 2, 2.0 and "2" agree."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value + 0).removesuffix(".0")


def date_label(days: float) -> str:
    # Rounding, or a time zone, can carry a moment just past either end of the calendar.
    first, last = datetime.min - EPOCH, datetime.max.replace(microsecond=999_000) - EPOCH
    moment = EPOCH + min(max(timedelta(milliseconds=round(days * 86_400_000)), first), last)
    return moment.isoformat().removesuffix("T00:00:00")


def days_from_iso(text: str) -> float:
    """Days since 1970, in UTC if the text has a zone. Raises ValueError."""
    moment = datetime.fromisoformat(text.strip())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH.replace(tzinfo=UTC)) / timedelta(1)
