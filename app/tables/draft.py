"""A column while it is being typed: its cells, and where its notes go."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from app.core.arrays import Floats, Integers, Mask, finite
from app.core.table import Column, ColumnSummary
from app.tables.distinct import Distinct
from app.tables.options import Choice
from app.tables.receipt import Receipt, choice, excerpt
from app.tables.wording import FAILURE

# These stand for measurements, however many there are. Other words may be levels.
UNMEASURED = rf"(?i)^([<>≤≥]|(n\.?d\.?|lod|loq|bdl|bql|trace|{FAILURE})$)"


@dataclass
class Draft:
    """Masks and values have an entry for each distinct cell, until `accept` spreads them to rows.

    `present` marks the cells that are neither empty nor a marker of a missing value, and `stray`
    those of them that had no value of the column's type.
    """

    name: str
    text: Distinct | None  # None if the cells came as numbers, one for each row
    lines: Integers
    receipt: Receipt
    present: Mask = field(init=False)
    stray: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.present = self.cells.is_not_null().to_numpy()
        self.stray = np.zeros(len(self.cells), dtype=bool)

    @property
    def cells(self) -> pl.Series:
        return self.text.cells if self.text else pl.Series(dtype=pl.String)

    @property
    def stray_rows(self) -> Mask:
        return self.stray[self.text.index] if self.text else np.zeros(len(self.lines), dtype=bool)

    def rows_in(self, which: Mask) -> int:
        return int(self.text.counts[which].sum()) if self.text else 0

    def by_row(self, values: Floats) -> Floats:
        return values[self.text.index] if self.text else values

    def first_of(self, which: Mask, most: int = 1) -> list[tuple[int, int]]:
        """The places of the earliest such cells, each with its line."""
        assert self.text
        places = np.flatnonzero(which)
        places = places[np.argsort(self.text.first_rows[places])[:most]]
        return [(int(place), int(self.lines[self.text.first_rows[place]])) for place in places]

    def note(self, code: str, message: str, fix: Choice | None = None) -> None:
        self.receipt.about(self.name, code, message, fix)

    def fix_as(self, option: Literal["number", "date", "category"]) -> Choice:
        label = "Read as a category" if option == "category" else f"Read as {option}s"
        return choice(label, **{option: [self.name]})

    def has(self, pattern: str) -> bool:
        return self.cells.str.contains(pattern).any()

    def mostly_read(self, values: Floats) -> bool:
        """Whether the cells without a value are a few strays, and not levels in their own right."""
        stray = self.present & np.isnan(values)
        if not stray.any():
            return True
        read = ~np.isnan(values)
        n_read, n_stray = self.rows_in(read), self.rows_in(stray)
        distinct = len(np.unique(values[read]))
        unmeasured = self.cells.str.contains(UNMEASURED).fill_null(False).to_numpy()
        n_words = self.rows_in(stray & ~unmeasured)
        is_scale = distinct <= 10 and n_read >= 3 * distinct
        n_levels = n_words if (values[read] % 1).any() else n_stray
        if is_scale and n_levels > max(2, n_read / 10):  # such as 2, 3, 4 and "5 or more"
            return False
        if n_words > max(2, n_read):
            return False
        kinds = self.cells.filter(stray).str.replace("^[<>≤≥].*", "<").n_unique()
        return kinds <= max(3, n_read / 10) and (distinct > kinds or n_read > 2 * n_stray)

    def accept(self, values: Floats) -> Floats:
        """Take these as the cells' values, name the cells left without one, and go to rows."""
        self.stray = self.present & np.isnan(values)
        if self.stray.any():
            message = (
                f"stray text is read as missing: {self.name_cells(self.stray)}; correct the file, "
                "confirm it with `missing`, or keep it with `category`."
            )
            self.note("stray_text", message, self.fix_as("category"))
        return self.by_row(values)

    def name_cells(self, which: Mask, most: int = 5) -> str:
        named = (
            f"{excerpt(self.cells[i])} (line {line})" for i, line in self.first_of(which, most)
        )
        return ", ".join(named) + (
            f" and {which.sum() - most:,} more" if which.sum() > most else ""
        )

    def finish(self, kind: Literal["number", "date"], values: Floats) -> Column:
        """`values` has one for each row."""
        absent = np.isnan(values)
        present = values[~absent] if absent.any() else values
        summary = ColumnSummary(name=self.name, type=kind, missing=len(values) - len(present))
        summary.stray = self.rows_in(self.stray)
        if len(present):
            with np.errstate(all="ignore"):
                summary.minimum, summary.maximum = float(present.min()), float(present.max())
                mean = present.mean()
                parts = np.array_split(present, len(present) // 50_000 + 1)  # to stay in cache
                squares = sum(np.square(part - mean).sum() for part in parts)
                summary.mean = finite(mean)
                summary.sd = finite(np.sqrt(np.divide(squares, len(present) - 1)))
        return Column(summary, values)
