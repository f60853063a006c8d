"""Give each column its type, once, from all of its cells."""

import re

import numpy as np
import polars as pl

from app.core.arrays import Floats, Mask
from app.core.table import Column, level_label
from app.tables import dates
from app.tables.cells import MISSING_VALUE, as_shown, kind_of
from app.tables.conventions import ORDER_NAMES, Conventions
from app.tables.distinct import Distinct
from app.tables.draft import Draft
from app.tables.grid import Grid
from app.tables.levels import read_category
from app.tables.numbers import LEADING_ZERO, Numbers, read_numbers
from app.tables.options import ReadOptions
from app.tables.receipt import Receipt, choice, excerpt

DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|day)(?![a-z])|日期|日付", re.IGNORECASE)
NOT_A_DATE_NAME = re.compile(r"(?<![a-z])(to[\W_]date|diff(erence)?|count)(?![a-z])", re.IGNORECASE)
IN_PARTS = r"^[0-9]+[.-][0-9]+[.-][0-9]+"  # versions and the like, which nobody takes for numbers
GIVEN_MISSING = "the given markers are read as missing."
GLANCE = 300  # distinct cells that are enough to rule out numbers or dates


class ColumnReader:
    def __init__(self, grid: Grid, options: ReadOptions, receipt: Receipt) -> None:
        self._grid, self._options, self._receipt = grid, options, receipt
        self._conventions = Conventions(grid, options)
        self._markers = [marker.strip() for marker in options.missing]
        markers = pl.Series(self._markers, dtype=pl.String)
        self._marker_values = read_numbers(markers).under(options.decimal or ".")

    def read(self, position: int, numbers: pl.Series | None = None) -> tuple[Column, Mask]:
        """The column, and which of its rows held stray text. Its `numbers` may be known already."""
        name = self._grid.names[position]
        cells = self._grid.column(position) if numbers is None else numbers
        verbatim = name in self._options.verbatim
        as_text = verbatim or name in self._options.category
        if cells.dtype != pl.String and not as_text:
            draft = Draft(name, None, self._grid.lines, self._receipt)
            return self._from_numbers(draft, cells.to_numpy()), draft.stray_rows
        if cells.dtype != pl.String:
            cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        text = Distinct.of(cells)
        del cells  # a large column's text is better freed before its numbers are made
        if (marked := text.cells.is_in(self._markers).fill_null(False)).any():
            self._receipt.about(name, "given_missing", GIVEN_MISSING)
            text.cells = text.cells.set(marked, None)
        draft, column = Draft(name, text, self._grid.lines, self._receipt), None
        forced = name in self._options.number or name in self._options.date
        if not as_text and (forced or _share_of_values(text.cells) >= 0.05):
            column = self._from_text(draft, forced)
        if column is None and self._grid.delimiter is None:
            text.cells = as_shown(text.cells)
        return column or read_category(name, text, verbatim, self._receipt), draft.stray_rows

    def _from_text(self, draft: Draft, forced: bool) -> Column | None:
        """None if the column is a category after all."""
        cells, numbers = draft.cells, read_numbers(draft.cells)
        others = cells.filter(~numbers.readable).drop_nulls().unique(maintain_order=True)
        is_marker = others.str.to_lowercase().is_in(MISSING_VALUE)
        markers = others.filter(is_marker).sort().to_list()
        glance = others.filter(~is_marker).head(GLANCE)
        draft.present = draft.present & ~cells.is_in(markers).fill_null(False).to_numpy()
        few_numbers = draft.rows_in(numbers.readable) < draft.rows_in(draft.present) / 2
        wants_dates = draft.name in self._options.date or (
            few_numbers and draft.name not in self._options.number
        )

        if wants_dates and _any_read(dates.read_dates(glance)):
            column = self._dates(draft, forced)
        elif few_numbers and _any_read(dates.read_hours(glance)):
            column = self._clock_times(draft, forced)
        elif not forced and draft.has(LEADING_ZERO) and _all_digits(cells.filter(numbers.readable)):
            draft.note(
                "codes", "leading zeros suggest codes, so it is a category.", draft.fix_as("number")
            )
            return None
        else:
            column = self._numbers(draft, numbers, forced)

        if column and markers:
            draft.note("missing_markers", f"read as missing: {', '.join(map(excerpt, markers))}.")
        elif (
            not column and _share_of_values(cells) >= 0.5 and not cells.str.contains(IN_PARTS).all()
        ):
            message = (
                f"is a category, because of {draft.name_cells(draft.present & ~numbers.readable)}."
            )
            draft.note("mixed_column", message, draft.fix_as("number"))
        return column

    def _numbers(self, draft: Draft, numbers: Numbers, forced: bool) -> Column | None:
        if not (forced or draft.mostly_read(numbers.under("."))):
            return None
        mark = self._conventions.decimal_mark(draft, numbers)
        other = (
            None if numbers.marks else choice("Use the other mark", decimal=".,".replace(mark, ""))
        )
        if len(numbers.marks) > 1:
            draft.note("mixed_decimals", "both points and commas are read as decimal marks.")
        elif mark == ",":
            draft.note("decimal_comma", "read with a decimal comma.", other)
        elif draft.has("[0-9][,' ][0-9]{3}"):
            draft.note("thousands", "marks before groups of three digits are thousands.", other)
        for unit in numbers.units:
            percent = "percentages are read as fractions, so 5% is 0.05."
            draft.note("unit", percent if unit == "%" else f"{excerpt(unit)} is left off.")
        if draft.has("[0-9] ?k$"):
            draft.note("unit", "`k` is read as thousands, so 1.2k is 1200.")
        if numbers.has_brackets:
            draft.note("brackets", "numbers in brackets are read as negative.")
        return self._from_numbers(draft, draft.accept(numbers.under(mark)))

    def _clock_times(self, draft: Draft, forced: bool) -> Column | None:
        hours = dates.read_hours(draft.cells)
        if not (forced or (draft.mostly_read(hours) and not _are_ratios(draft.cells, hours))):
            return None
        draft.note("clock_times", "read as hours, so 18:30 is 18.5.", draft.fix_as("category"))
        return draft.finish("number", draft.accept(hours))

    def _dates(self, draft: Draft, forced: bool) -> Column | None:
        readings = dates.read_dates(draft.cells)
        are_dates = draft.mostly_read(np.fmax.reduce(readings)) and not _are_seasons(draft.cells)
        if not (forced or are_dates):
            return None
        order = self._conventions.date_order(draft, readings)
        if not np.array_equal(readings[0], readings[1], equal_nan=True):
            draft.note("date_order", f"dates are read {ORDER_NAMES[order]}.")
        if draft.has(r"^[0-9]{1,2}\W\w+\W[0-9]{2}($|[ T])"):
            draft.note("short_years", "two-digit years are read as 1969 to 2068.")
        if draft.has(r":[0-9.]+ ?(UTC|GMT)?[+-][0-9]{2}"):
            draft.note("time_zones", "times with a zone are converted to UTC.")
        return draft.finish("date", draft.accept(readings[dates.ORDERS.index(order)]))

    def _from_numbers(self, draft: Draft, values: Floats) -> Column:
        if np.isinf(values).any():
            draft.note("infinite", "infinite values are read as missing.")
            values = np.where(np.isinf(values), np.nan, values)
        if self._markers and (marked := np.isin(values, self._marker_values)).any():
            draft.note("given_missing", GIVEN_MISSING)
            values = np.where(marked, np.nan, values)
        if (
            draft.name not in self._options.number
            and (days := self._as_dates(draft, values)) is not None
        ):
            return draft.finish("date", days)
        column = draft.finish("number", values)
        if (low := column.summary.minimum) is None:
            draft.note("empty_column", "has no values.")
        elif low <= -9 and low % 1 == 0 and 2 < (values == low).sum() == (values < 0).sum():
            marker = level_label(low)
            fix = choice(f"Treat {marker} as missing", missing=[marker])
            draft.note(
                "maybe_missing", f"{marker} is its only negative value, and may mean missing.", fix
            )
        return column

    def _as_dates(self, draft: Draft, values: Floats) -> Floats | None:
        """Numbers are dates if that is asked for, or if they spell dates under a fitting name."""
        asked = draft.name in self._options.date
        if not (asked or (DATE_NAME.search(draft.name) and not NOT_A_DATE_NAME.search(draft.name))):
            return None
        present = values[~np.isnan(values)]
        if (
            len(present)
            and present.min() >= 1e7
            and not np.isnan(dates.from_compact(present)).any()
        ):
            draft.note(
                "compact_dates", "numbers such as 20240131 are dates.", draft.fix_as("number")
            )
            return dates.from_compact(values)
        in_range = bool(len(present)) and 30_000 < present.min() <= present.max() < 60_000
        if asked or (in_range and "day" not in draft.name.lower()):
            message = "numbers are read as a spreadsheet's dates, counted from 1900."
            draft.note("serial_dates", message, draft.fix_as("number"))
            return dates.from_serial(values)
        return None


def _any_read(values: Floats) -> bool:
    return not np.isnan(values).all()


def _share_of_values(cells: pl.Series) -> float:
    """Roughly what part of the distinct cells look like numbers or dates."""
    kinds = [kind_of(cell) for cell in cells.drop_nulls().gather_every(len(cells) // GLANCE + 1)]
    return 1 - kinds.count("text") / max(kinds.count("value") + kinds.count("text"), 1)


def _all_digits(cells: pl.Series) -> bool:
    return cells.str.contains("^[0-9]+$").all()


def _are_seasons(cells: pl.Series) -> bool:
    """Such as 2010-11, which would otherwise pass for months."""
    parts = cells.drop_nulls().head(GLANCE).str.extract_groups("^([0-9]{4})[-/]([0-9]{2})$")
    years, ends = (own.cast(pl.Int32) for own in parts.struct.unnest())
    return ((years + 1) % 100 == ends).fill_null(False).all()


def _are_ratios(cells: pl.Series, hours: Floats) -> bool:
    """Whether some cell, such as 70:30 or 1:100, is a pair of numbers that no clock shows."""
    pairs = cells.str.contains("^[0-9]+:[0-9]+$").fill_null(False).to_numpy()
    return bool((pairs & ~(hours <= 24)).any())
