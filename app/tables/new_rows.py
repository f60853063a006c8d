"""Read rows sent for prediction, as the types and levels that a model was fitted on."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from app.core.arrays import Floats, Mask
from app.core.formula.tree import quote
from app.core.model import AnyModel, Input
from app.core.table import Column, ColumnSummary, Table, category_column, days_from_iso, level_label
from app.tables.cells import MISSING_TEXT, MISSING_VALUE, tidy
from app.tables.dates import read_dates
from app.tables.levels import level_keys
from app.tables.numbers import read_numbers


def read_new_rows(
    rows: Sequence[Mapping[str, Any]], model: AnyModel
) -> tuple[Table, dict[str, Mask]]:
    """The model's columns, and their cells that could not be read.

    Each cell is read by itself, so that a row gives the same answer in any batch.
    """
    columns: dict[str, Column] = {}
    unreadable: dict[str, Mask] = {}
    for own in [*model.inputs, *model.weight_inputs]:
        cells = [row.get(own.name) for row in rows]
        columns[own.name], unreadable[own.name] = read_cells(cells, own, model)
    return Table(len(rows), columns), unreadable


def read_cells(cells: Sequence[Any], own: Input, model: AnyModel) -> tuple[Column, Mask]:
    """One input's column, and its cells that could not be read."""
    summary = ColumnSummary(name=own.name, type=own.type)
    if own.type == "number" and all(type(c) in {int, float} and abs(c) < 1e300 for c in cells):
        return Column(summary, np.array(cells, dtype=float)), np.zeros(len(cells), dtype=bool)
    nested = np.array([isinstance(cell, list | dict) for cell in cells], dtype=bool)
    texts = [level_label(c).strip() if isinstance(c, str | int | float) else "" for c in cells]
    if own.type == "category":
        levels = match_levels(set(texts), own, model)
        return category_column(own.name, [levels[text] for text in texts]), nested
    values = _values(texts, own)
    given = [bool(text) and text.lower() not in MISSING_VALUE for text in texts]
    return Column(summary, values), nested | (np.isnan(values) & np.array(given, dtype=bool))


def match_levels(texts: Iterable[str], own: Input, model: AnyModel) -> dict[str, str | None]:
    """The level that each text means, itself if it is new, or None if it marks a missing value."""
    levels = model.levels.get(quote(own.name))
    labels = dict.fromkeys(levels.labels if levels else own.compared_with)
    matched: dict[str, str | None] = {text: text for text in texts}
    if unknown := [text for text in matched if text not in labels]:
        keys = level_keys(pl.Series([*labels, *unknown])).to_list()
        by_key = dict(zip(keys, labels, strict=False))
        for text, key in zip(unknown, keys[len(labels) :], strict=True):
            with suppress(ValueError):
                key = key if key in by_key else level_label(float(text))
            matched[text] = None if not text or text in MISSING_TEXT else by_key.get(key, text)
    return matched


def _values(texts: list[str], own: Input) -> Floats:
    def plainly(text: str) -> float:
        with suppress(ValueError):
            if own.type == "date":
                return days_from_iso(text)
            return float(text) if "_" not in text and math.isfinite(float(text)) else math.nan
        return math.nan

    values = np.array([plainly(text) for text in texts], dtype=float)
    odd = np.isnan(values) & np.array([bool(text) for text in texts], dtype=bool)
    if odd.any():
        cells = tidy(pl.Series(texts).filter(odd))
        if own.type == "date":
            first, second, _ = read_dates(cells)
        else:
            numbers = read_numbers(cells, each_alone=True)
            first, second = numbers.point, numbers.comma
        values[odd] = np.where(np.abs(first - second) > 0, np.nan, np.fmax(first, second))
    return values
