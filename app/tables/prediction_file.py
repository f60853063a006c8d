"""Predict a whole file: its table comes back as CSV, with the predictions beside it."""

import io
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.core.arrays import Integers, Mask
from app.core.model import AnyModel
from app.core.notes import counted
from app.core.predict import Predicted, predict
from app.core.table import Column, Table, category_column
from app.core.uncertainty import Interval
from app.errors import TableError, suggestion
from app.tables.cells import as_shown
from app.tables.columns import ColumnReader
from app.tables.grid import Grid
from app.tables.levels import level_keys
from app.tables.new_rows import match_levels
from app.tables.options import TYPE_OPTIONS, ReadOptions
from app.tables.reading import read_grid
from app.tables.receipt import Receipt
from app.tables.safe_csv import write_csv

BLOCK_CELLS = 1 << 21


def predict_file(
    path: Path,
    answer: Path,
    options: ReadOptions,
    max_columns: int,
    model: AnyModel,
    position: int,
    level: float,
    interval: Interval,
) -> None:
    inputs = [own.name for own in model.inputs]
    with (
        read_grid(path, path.parent, options, max_columns, Receipt(), inputs) as grid,
        tempfile.TemporaryFile(dir=path.parent) as scratch,
        answer.open("wb") as file,
    ):
        columns, unreadable = _model_columns(grid, options, model, scratch)
        start, size = 0, max(BLOCK_CELLS // len(model.names), 256)
        for cells in (own for batch in grid.batches() for own in batch.iter_slices(size)):
            if grid.delimiter is None:
                cells = cells.with_columns(as_shown(own) for own in cells if own.dtype == pl.String)
            rows = slice(start, start := start + cells.height)
            part = {n: Column(c.summary, c.values[rows], c.load_levels) for n, c in columns.items()}
            faulty = {name: mask[rows] for name, mask in unreadable.items()}
            found = predict(model, position, Table(cells.height, part), faulty, level, interval)
            _refuse_ragged_rows(found, grid.lines[rows], grid)
            write_csv(_beside(cells, found), file, with_header=not rows.start)


def _model_columns(
    grid: Grid, options: ReadOptions, model: AnyModel, scratch: IO[bytes]
) -> tuple[dict[str, Column], dict[str, Mask]]:
    """Each column is read whole, to settle its decimal mark, and then waits on disk."""
    keys = level_keys(pl.Series(grid.names)).to_list()
    columns, unreadable = {}, {}
    for own in [*model.inputs, *model.weight_inputs]:
        key = level_keys(pl.Series([own.name])).item()
        if own.name not in grid.names and keys.count(key) != 1:
            if own in model.inputs:
                raise TableError(
                    f"The model needs a column `{own.name}`; {suggestion(own.name, grid.names)}"
                )
            columns[own.name] = own.blank(len(grid.lines))
            continue
        place = grid.names.index(own.name) if own.name in grid.names else keys.index(key)
        as_type = {"verbatim" if own.type == "category" else own.type: [grid.names[place]]}
        as_fitted = ReadOptions(**options.model_dump(exclude=set(TYPE_OPTIONS)) | as_type)
        numbers = (
            grid.plain_numbers(place) if own.type == "number" and not options.decimal else None
        )
        column, stray = ColumnReader(grid, as_fitted, Receipt()).read(place, numbers)
        if own.type == "category":
            matched = match_levels(column.levels, own, model)
            levels = category_column(own.name, [*matched.values(), None])
            column = Column(levels.summary, levels.values[column.values], levels.load_levels)
        columns[own.name] = replace(column, values=_on_disk(column.values, scratch))
        if stray.any():
            unreadable[own.name] = stray
    return columns, unreadable


def _refuse_ragged_rows(found: Predicted, lines: Integers, grid: Grid) -> None:
    """Their inputs were read as missing, which is not the cause."""
    if not grid.ragged:
        return
    counts = np.array([grid.ragged.get(line, 0) for line in lines.tolist()])
    found.reasons.of_row[counts > 0] = 0
    found.value[counts > 0] = found.lower[counts > 0] = found.upper[counts > 0] = np.nan
    for count in np.unique(counts[counts > 0]).tolist():
        message = (
            f"The row has {counted(count, 'cell')}, which is not one for each column; "
            "fill any gap, and quote cells that hold the delimiter."
        )
        found.reasons.give(counts == count, "invalid_input", message)


def _on_disk(values: NDArray[Any], scratch: IO[bytes]) -> NDArray[Any]:
    start = scratch.seek(0, io.SEEK_END)
    scratch.writelines([np.ascontiguousarray(values).data, bytes(-values.nbytes % 8)])
    scratch.flush()
    return np.asarray(np.memmap(scratch, values.dtype, "r", start, values.shape))


def _beside(cells: pl.DataFrame, found: Predicted) -> pl.DataFrame:
    statuses, messages = (
        pl.Series(own, dtype=pl.String) for own in zip(*found.reasons.known, strict=True)
    )
    numbers = {"value": found.value, "lower": found.lower, "upper": found.upper}
    added = {name: pl.Series(values, nan_to_null=True) for name, values in numbers.items()}
    added |= {
        "status": statuses.gather(found.reasons.of_row),
        "message": messages.gather(found.reasons.of_row),
    }
    return cells.with_columns(**{f"prediction_{name}": values for name, values in added.items()})
