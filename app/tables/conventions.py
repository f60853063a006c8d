"""Settle a column's decimal mark and date order: by its cells, by its neighbours, or by asking."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.table import date_label
from app.tables.cells import tidy
from app.tables.dates import ORDERS, read_dates
from app.tables.draft import Draft
from app.tables.grid import Grid
from app.tables.numbers import Numbers, read_numbers
from app.tables.options import DateOrder, DecimalMark, ReadOptions
from app.tables.receipt import choice, excerpt, question

NEIGHBOUR_ROWS = 2_000
POINT_CURRENCIES = {"$", "£", "¥", "₹", "US$", "USD", "GBP", "元"}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class Conventions:
    grid: Grid
    options: ReadOptions

    def decimal_mark(self, draft: Draft, numbers: Numbers) -> DecimalMark:
        if self.options.decimal:
            return self.options.decimal
        marks = numbers.marks
        if len(marks) == 1 or not numbers.ambiguous.any():
            return "," if marks == {","} else "."
        ((row, line),) = draft.first_of(numbers.ambiguous)
        if not marks:
            if POINT_CURRENCIES.intersection(numbers.units):
                return "."
            if len(self._neighbour_marks) == 1:
                return next(iter(self._neighbour_marks))
            # Files separated by commas come from where decimals take points. Semicolons suggest
            # the opposite, so only there is a plain `1.234` in doubt.
            is_plain = abs(numbers.point[row]) < abs(numbers.comma[row])
            if self.grid.delimiter == "," or (is_plain and self.grid.delimiter != ";"):
                return "."
        point, comma = (f"{values[row]:.15g}" for values in (numbers.point, numbers.comma))
        raise question(
            f"`{draft.name}` has {excerpt(draft.cells[row])} on line {line}, which is {point} "
            f"with a decimal point and {comma} with a decimal comma; set `decimal` to `.` or `,`.",
            choice(f"It is {point}", decimal="."),
            choice(f"It is {comma}", decimal=","),
        )

    def date_order(self, draft: Draft, readings: Floats) -> DateOrder:
        """`readings` has the column's values under each of `ORDERS`."""
        possible = _possible_orders(readings)
        given = self.options.date_order
        if given and not np.isnan(readings[ORDERS.index(given)]).all():
            return given
        if len(possible) > 1 and len(agreed := self._neighbour_orders.intersection(possible)) == 1:
            return agreed.pop()
        first, last = (readings[ORDERS.index(possible[i])] for i in (0, -1))
        if np.array_equal(first, last, equal_nan=True):
            return possible[0]
        differing = np.abs(first - last) > 0
        ((row, line),) = draft.first_of(
            differing if differing.any() else np.isnan(first) != np.isnan(last)
        )
        days = {order: readings[ORDERS.index(order), row] for order in possible}
        shown = {o: "no date" if np.isnan(d) else date_label(d)[:10] for o, d in days.items()}
        raise question(
            f"`{draft.name}` has {excerpt(draft.cells[row])} on line {line}, which is "
            + " and ".join(f"{day} {ORDER_NAMES[order]}" for order, day in shown.items())
            + f"; set `date_order` to {' or '.join(f'`{order}`' for order in possible)}.",
            *(
                choice(f"{ORDER_NAMES[o].capitalize()}: {day}", date_order=o)
                for o, day in shown.items()
            ),
        )

    @cached_property
    def _neighbours(self) -> list[pl.Series]:
        columns = map(self.grid.column, range(len(self.grid.names)))
        heads = (cells.drop_nulls().head(NEIGHBOUR_ROWS).rechunk() for cells in columns)
        return [tidy(own).drop_nulls() if own.dtype == pl.String else own for own in heads]

    @cached_property
    def _neighbour_marks(self) -> set[DecimalMark]:
        marks: set[DecimalMark] = set()
        for cells in self._neighbours:
            if cells.dtype != pl.String:
                # A typed number in a workbook says nothing of how its text is written.
                marks |= {"."} if self.grid.delimiter and (cells % 1 != 0).any() else set()
            elif (numbers := read_numbers(cells)).readable.sum() > 0.8 * len(cells):
                marks |= numbers.marks
        return marks

    @cached_property
    def _neighbour_orders(self) -> set[DateOrder]:
        texts = (cells for cells in self._neighbours if cells.dtype == pl.String and len(cells))
        found = (_possible_orders(own) for own in map(read_dates, texts) if not np.isnan(own).all())
        return {orders[0] for orders in found if len(orders) == 1}


def _possible_orders(readings: Floats) -> list[DateOrder]:
    """The orders that some cell needs, or that read every cell that another one reads."""
    valid = ~np.isnan(readings)
    day_first, month_first, year_first = valid
    orders: list[DateOrder] = ["dmy", "mdy"]
    needed = [(day_first & ~month_first).any(), (month_first & ~day_first).any()]
    if any(needed):
        orders = [order for order, need in zip(orders, needed, strict=True) if need]
    # With two-digit years, nearly any date can be read year first. That is worth asking about
    # only if it reads more cells, or packs them into a far shorter time.
    usual = ORDERS.index(orders[0])
    if year_first.sum() > valid[usual].sum():
        return ["ymd"] if year_first.sum() > valid[:2].any(axis=0).sum() else [*orders, "ymd"]
    if year_first.sum() == valid[usual].sum() > 1:
        spans = [np.ptp(readings[i][valid[i]]) for i in (2, usual)]
        return [*orders, "ymd"] if 5 * spans[0] < spans[1] else orders
    return orders
