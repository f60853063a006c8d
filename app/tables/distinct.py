"""A column of text as its distinct cells, so that rules run once for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from app.core.arrays import Integers
from app.tables.cells import tidy


@dataclass
class Distinct:
    """`cells` are tidy, and null if empty. Row i holds `cells[index[i]]`."""

    cells: pl.Series
    index: Integers

    @classmethod
    def of(cls, column: pl.Series) -> "Distinct":
        coded = column.fill_null("").cast(pl.Categorical(pl.Categories.random()))
        index = coded.to_physical().to_numpy().view(np.int32)
        return cls(tidy(column.gather(_first_rows(index))), index)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.index)

    @cached_property
    def first_rows(self) -> Integers:
        return _first_rows(self.index)


def _first_rows(index: Integers) -> Integers:
    first = np.zeros(index.max() + 1, dtype=np.int32)
    first[index[::-1]] = np.arange(len(index) - 1, -1, -1, dtype=np.int32)
    return first
