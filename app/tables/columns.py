"""Give a column of text cells its type."""

from typing import Literal

import numpy as np
import polars as pl

from app.core.arrays import Floats, finite
from app.core.table import Column, ColumnSummary, days_from_iso, level_label

MISSING = ["", "NA", "NaN", "nan"]
ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"


def typed_column(name: str, cells: pl.Series) -> Column:
    cells = cells.str.strip_chars()
    cells = cells.set(cells.is_in(MISSING), None)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        values = numbers.to_numpy()
        return _numeric(name, "number", np.where(np.isinf(values), np.nan, values))
    levels = cells.drop_nulls().unique().sort()
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    if levels.str.contains(ISO_DATE).all():
        try:
            return _numeric(name, "date", np.array([*map(days_from_iso, levels), np.nan])[codes])
        except ValueError:
            pass
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:5]
    summary = ColumnSummary(
        name=name,
        type="category",
        missing=cells.null_count(),
        n_levels=len(levels),
        common_levels=[level[:80] for level in levels.gather(commonest)],
        mean_length=float(levels.str.len_chars().to_numpy().mean()),
    )
    return Column(summary, codes, levels.to_list)


def _numeric(name: str, kind: Literal["number", "date"], values: Floats) -> Column:
    present = values[~np.isnan(values)]
    summary = ColumnSummary(name=name, type=kind, missing=len(values) - len(present))
    if len(present):
        with np.errstate(all="ignore"):
            summary.minimum, summary.maximum = float(present.min()), float(present.max())
            summary.mean = finite(present.mean())
            summary.sd = finite(present.std(ddof=1)) if len(present) > 1 else None
    return Column(summary, values)


def cell_text(value: object) -> str | None:
    """A JSON value as the text that a CSV file would hold."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return level_label(value)
    raise ValueError("a cell must be a number, text, true, false or null")
