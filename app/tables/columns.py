"""Give each column its type, once, from all of its cells."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from app.core.arrays import Floats, Mask, finite
from app.core.notes import counted
from app.core.table import Column, ColumnSummary, level_label
from app.tables import dates
from app.tables.cells import MISSING_VALUE, kind_of
from app.tables.conventions import ORDER_NAMES, Conventions
from app.tables.grid import Grid
from app.tables.levels import category
from app.tables.numbers import LEADING_ZERO, Numbers, read_numbers
from app.tables.options import Choice, ReadOptions, Receipt, choice, excerpt

DATE_NAME = re.compile(r"date|datum|fecha|day|日期|日付", re.IGNORECASE)
PARTS = r"^[0-9]+([.\-])[0-9]+[.\-][0-9]+"  # versions and the like, which nobody takes for numbers
GLANCE = 300  # distinct cells that are enough to rule out numbers or dates


@dataclass
class ColumnReader:
    """`stray` marks the cells of the last column read that were text among numbers or dates."""

    grid: Grid
    options: ReadOptions
    receipt: Receipt

    def __post_init__(self) -> None:
        self._conventions = Conventions(self.grid, self.options)
        self._name = ""
        self.stray: Mask = np.zeros(0, dtype=bool)

    def read(self, position: int) -> Column:
        name = self._name = self.grid.names[position]
        cells, options = self.grid.column(position), self.options
        self.stray = np.zeros(len(cells), dtype=bool)
        if name in options.category or name in options.verbatim:
            return self._category(self._without_markers(_as_text(cells)))
        if cells.dtype != pl.String:
            return self._from_numbers(cells.to_numpy())
        cells = self._without_markers(cells)
        forced = name in options.number or name in options.date
        if not forced and not _has_values(cells):
            return self._category(cells)
        return self._from_text(cells, forced)

    def _from_text(self, cells: pl.Series, forced: bool) -> Column:
        name, numbers = self._name, read_numbers(cells)
        odd = cells.filter(~numbers.readable).drop_nulls().unique()
        markers = odd.filter(odd.str.to_lowercase().is_in(MISSING_VALUE)).sort()
        present = (cells.is_not_null() & ~cells.is_in(markers.implode())).to_numpy()
        candidates = odd.filter(~odd.is_in(markers.implode())).head(GLANCE)
        n_dates = (
            (~np.isnan(dates.read_dates(candidates))).any(axis=0).sum() if len(candidates) else 0
        )
        few_numbers = numbers.readable.sum() < present.sum() / 2

        column: Column | None = None
        if n_dates and few_numbers and name not in self.options.number:
            column = self._dates(cells, present, forced)
        elif few_numbers and not np.isnan(dates.read_hours(candidates)).all():
            hours = dates.read_hours(cells)
            if forced or _mostly_read(cells, present, hours):
                self._note(
                    "clock_times", "times are read as hours, so 18:30 is 18.5.", self._as_text
                )
                column = self._from_numbers(self._noting_strays(cells, present, hours))
        elif not forced and cells.str.contains(LEADING_ZERO).any() and _all_digits(cells, numbers):
            fix = choice("Read as numbers", number=[name])
            self._note("codes", "leading zeros suggest codes, so it is a category.", fix)
            return self._category(cells)
        elif forced or _mostly_read(cells, present, numbers.under(".")):
            column = self._from_numbers(
                self._noting_strays(cells, present, self._numbers(cells, numbers))
            )
        if column is None:
            return self._mixed(cells, present & ~numbers.readable)
        if len(markers):
            self._note("missing_markers", f"{', '.join(map(excerpt, markers))} is read as missing.")
        return column

    def _numbers(self, cells: pl.Series, numbers: Numbers) -> Floats:
        mark = self._conventions.decimal_mark(self._name, cells, numbers)
        values = numbers.under(mark)
        if len(numbers.marks) > 1:
            self._note("mixed_decimals", "both points and commas are read as decimal marks.")
        elif mark == ",":
            self._note(
                "decimal_comma", "read with a decimal comma.", self._other_mark(numbers, ".")
            )
        elif cells.str.contains("[0-9][,' ][0-9]{3}").any():
            message = "marks between groups of three digits are read as thousands."
            self._note("thousands", message, self._other_mark(numbers, ","))
        for unit in numbers.units:
            message = "percentages are read as fractions, so 5% is 0.05."
            self._note(
                "unit", message if unit == "%" else f"{excerpt(unit)} is left off the numbers."
            )
        if numbers.has_brackets:
            self._note("brackets", "numbers in brackets are read as negative.")
        return values

    def _other_mark(self, numbers: Numbers, mark: str) -> Choice | None:
        label = f"Use a decimal {'point' if mark == '.' else 'comma'}"
        return None if numbers.marks else choice(label, decimal=mark)

    def _dates(self, cells: pl.Series, present: Mask, forced: bool) -> Column | None:
        readings = dates.read_dates(cells)
        if not forced and (
            _are_year_ranges(cells) or not _mostly_read(cells, present, np.fmax.reduce(readings))
        ):
            return None
        order = self._conventions.date_order(self._name, cells, readings)
        if not np.array_equal(readings[0], readings[1], equal_nan=True):
            self._note("date_order", f"dates are read {ORDER_NAMES[order]}.")
        if cells.str.contains(r"^[0-9]{1,2}\W\w+\W[0-9]{2}($|[ T])").any():
            self._note("short_years", "two-digit years are read as 1969 to 2068.")
        if cells.str.contains(r":[0-9.]+ ?(UTC|GMT)?[+-][0-9]{2}").any():
            self._note("time_zones", "times with a zone are converted to UTC.")
        return self._numeric(
            "date", self._noting_strays(cells, present, readings[dates.ORDERS.index(order)])
        )

    def _from_numbers(self, values: Floats) -> Column:
        name = self._name
        if np.isinf(values).any():
            self._note("infinite", "infinite values are read as missing.")
            values = np.where(np.isinf(values), np.nan, values)
        if self._missing_values and (marked := np.isin(values, self._missing_values)).any():
            self._note("given_missing", "the given markers are read as missing.")
            values = np.where(marked, np.nan, values)
        if name in self.options.number:
            return self._numeric("number", values)
        column = self._numeric("number", values)
        low, high = column.summary.minimum, column.summary.maximum
        if low is None or high is None:
            self._note("empty_column", "has no values.")
            return column
        if name in self.options.date or DATE_NAME.search(name):
            if (
                low >= 1e7
                and (np.isnan(days := dates.from_compact(values)) == np.isnan(values)).all()
            ):
                fix = choice("Keep as numbers", number=[name])
                self._note("compact_dates", "numbers such as 20240131 are read as dates.", fix)
                return self._numeric("date", days)
            if name in self.options.date:
                self._note(
                    "serial_dates", "numbers are read as spreadsheet dates, counted from 1900."
                )
                return self._numeric(
                    "date",
                    np.where((values > 0) & (values < 2.9e6), values - dates.EXCEL_1970, np.nan),
                )
            if 20_000 < low <= high < 60_000:
                message = "these numbers may be a spreadsheet's dates."
                self._note("maybe_dates", message, choice("Read as dates", date=[name]))
        if low <= -9 and low % 1 == 0 and 2 < (values == low).sum() == (values < 0).sum():
            marker = level_label(low)
            message = f"{marker} is the only negative value, and may mean missing."
            self._note(
                "maybe_missing", message, choice(f"Treat {marker} as missing", missing=[marker])
            )
        return column

    def _numeric(self, kind: Literal["number", "date"], values: Floats) -> Column:
        absent = np.isnan(values)
        present = values[~absent] if absent.any() else values
        summary = ColumnSummary(name=self._name, type=kind, missing=len(values) - len(present))
        summary.stray = int(self.stray.sum())
        if len(present):
            with np.errstate(all="ignore"):
                summary.minimum, summary.maximum = float(present.min()), float(present.max())
                summary.mean = finite(present.mean())
                summary.sd = finite(present.std(ddof=1)) if len(present) > 1 else None
        return Column(summary, values)

    def _noting_strays(self, cells: pl.Series, present: Mask, values: Floats) -> Floats:
        self.stray = present & np.isnan(values)
        if self.stray.any():
            count = counted(int(self.stray.sum()), "stray cell")
            message = (
                f"{count} read as missing: {self._name_cells(cells, self.stray)}; correct the file, "
                "confirm with `missing`, or keep the text with `category`."
            )
            self._note("stray_text", message, self._as_text)
        return values

    def _mixed(self, cells: pl.Series, unread: Mask) -> Column:
        """A category that has many numbers in it, which must not pass in silence."""
        if unread.any() and _has_values(cells, share=0.5) and not cells.str.contains(PARTS).all():
            message = f"is a category, because of {self._name_cells(cells, unread)}."
            self._note("mixed_column", message, choice("Read as numbers", number=[self._name]))
        return self._category(cells)

    def _category(self, cells: pl.Series) -> Column:
        return category(self._name, cells, self._name in self.options.verbatim, self.receipt)

    def _name_cells(self, cells: pl.Series, which: Mask, most: int = 5) -> str:
        rows = np.flatnonzero(which)
        firsts = rows[cells.gather(rows).is_first_distinct().to_numpy()]
        named = ", ".join(
            f"{excerpt(cells[int(r)])} (line {self.grid.lines[r]})" for r in firsts[:most]
        )
        return named + (f" and {len(firsts) - most:,} more" if len(firsts) > most else "")

    def _without_markers(self, cells: pl.Series) -> pl.Series:
        if self.options.missing and (marked := cells.is_in(self._markers.implode())).any():
            self._note("given_missing", "the given markers are read as missing.")
            return cells.set(marked.fill_null(False), None)
        return cells

    @cached_property
    def _markers(self) -> pl.Series:
        return pl.Series(self.options.missing, dtype=pl.String).str.strip_chars()

    @cached_property
    def _missing_values(self) -> list[float]:
        values = read_numbers(self._markers).under(self.options.decimal or ".")
        return [float(value) for value in values if not np.isnan(value)]

    @property
    def _as_text(self) -> Choice:
        return choice("Read as a category", category=[self._name])

    def _note(self, code: str, message: str, fix: Choice | None = None) -> None:
        self.receipt.about(self._name, code, message, fix)


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells
    return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _has_values(cells: pl.Series, share: float = 0.05) -> bool:
    """Whether enough distinct cells look like numbers or dates to be worth reading as such."""
    distinct = cells.drop_nulls().gather_every(len(cells) // 20_000 + 1).unique(maintain_order=True)
    kinds = [kind_of(cell) for cell in distinct.gather_every(len(distinct) // GLANCE + 1)]
    return kinds.count("value") >= share * (kinds.count("value") + kinds.count("text"))


def _mostly_read(cells: pl.Series, present: Mask, values: Floats) -> bool:
    """Whether the cells without a value are a few strays, and not levels in their own right."""
    stray = present & np.isnan(values)
    if not stray.any():
        return True
    read = values[~np.isnan(values)]
    distinct = len(np.unique(read))
    kinds = cells.filter(stray).str.replace("^[<>≤≥].*", "<").n_unique()
    is_scale = distinct <= 10 and len(read) >= 3 * distinct and not (read % 1).any()
    if is_scale and stray.sum() > max(2, len(read) / 10):  # such as 2, 3, 4 and "5 or more"
        return False
    return kinds <= max(3, len(read) / 10) and (distinct > kinds or len(read) > 2 * stray.sum())


def _all_digits(cells: pl.Series, numbers: Numbers) -> bool:
    return bool(cells.filter(numbers.readable).str.contains("^[0-9]+$").all())


def _are_year_ranges(cells: pl.Series) -> bool:
    """Seasons such as 2010-11, which would otherwise pass for months."""
    parts = cells.drop_nulls().head(GLANCE).str.extract_groups("^([0-9]{4})[-/]([0-9]{2})$")
    years, ends = (own.cast(pl.Int32) for own in parts.struct.unnest())
    return bool(((years + 1) % 100 == ends).fill_null(False).all())
