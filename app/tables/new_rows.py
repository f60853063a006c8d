"""Read rows sent for prediction, as the types that a model was fitted on."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from app.core.formula.tree import quote
from app.core.model import Input, LinearModel
from app.core.predict import Fault
from app.core.table import Column, ColumnSummary, Table, category_column, days_from_iso, level_label
from app.tables.columns import MISSING, cell_text


def read_new_rows(
    rows: Sequence[Mapping[str, Any]], model: LinearModel
) -> tuple[Table, dict[int, Fault]]:
    """The model's columns, and the rows with an input that could not be read."""
    columns: dict[str, Column] = {}
    unreadable: dict[int, Fault] = {}
    for own in [*model.inputs, *model.weight_inputs]:
        levels = model.levels.get(quote(own.name))
        known = set(levels.labels if levels else [])
        cells: list[Any] = []
        for position, row in enumerate(rows):
            try:
                cells.append(_read_cell(row.get(own.name), own, known))
            except (ValueError, OverflowError):
                cells.append(None)
                if own in model.inputs:
                    wanted = {"date": "a date such as 2024-01-31"}.get(own.type, f"a {own.type}")
                    message = f"`{own.name}` must be {wanted}, not {row[own.name]!r:.60}."
                    unreadable.setdefault(position, ("invalid_input", message))
        if own.type == "category":
            columns[own.name] = category_column(own.name, cells)
        else:
            summary = ColumnSummary(name=own.name, type=own.type)
            columns[own.name] = Column(summary, np.array(cells, dtype=float))
    return Table(len(rows), columns), unreadable


def _read_cell(value: Any, own: Input, levels: set[str]) -> float | str | None:
    text = (cell_text(value) or "").strip()
    if text in levels and own.type == "category":
        return text
    if text in MISSING:
        return None
    if own.type == "category":
        with suppress(ValueError):
            if (as_number := level_label(float(text))) in levels:
                return as_number
        return text
    if own.type == "date" and not isinstance(value, str):
        raise ValueError(value)
    number = days_from_iso(text) if own.type == "date" else float(text)
    if not math.isfinite(number):
        raise ValueError(value)
    return number
