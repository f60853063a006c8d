"""From a file to a grid of cells, and from there to stored columns: one set of rules for all."""

import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app.errors import TableError, TooLargeError, is_disk_full, suggestion
from app.tables.body import Body
from app.tables.cells import tidy_name
from app.tables.columns import ColumnReader
from app.tables.grid import Grid
from app.tables.headers import distinct_names
from app.tables.layout import Layout, find_layout, line_with_names
from app.tables.options import TYPE_OPTIONS, ReadOptions, StoredTable
from app.tables.receipt import Receipt
from app.tables.sources import open_source
from app.tables.sources.base import Source
from app.tables.storage import force_to_disk, write_table
from app.tables.totals import drop_totals


def store_table(
    path: Path, options: ReadOptions, max_columns: int, folder: Path | None = None
) -> StoredTable:
    """Write the typed columns of the file at `path` into `folder`; by default, its own."""
    receipt, folder = Receipt(), folder or path.parent
    with ThreadPoolExecutor(1) as thread:
        thread.submit(force_to_disk, path)  # early, so that storing need not wait for it
        with read_grid(path, folder, options, max_columns, receipt) as grid:
            _check_named_columns(grid, options)
            reader = ColumnReader(grid, options, receipt)
            typed = (reader.read(position)[0] for position in range(len(grid.names)))
            n_rows, columns = write_table(folder, typed)
    return StoredTable(n_rows=n_rows, columns=columns, notes=receipt.notes)


@contextmanager
def read_grid(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    max_columns: int,
    receipt: Receipt,
    inputs: Collection[str] | None = None,
) -> Iterator[Grid]:
    """A file for prediction comes with the names of the model's `inputs`, which show its header.

    Its cells keep their spelling, and each row from the first to the last is kept for an answer.
    """
    to_predict = inputs is not None
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        Path(folder, "spill").open("w+b", buffering=0) as spill,
    ):
        try:
            source = open_source(path, Path(folder), options, receipt, inputs)
            layout = _layout_of(source, options.header_row, max_columns, receipt, inputs)
            body, grid = Body(source, layout, options, to_predict), Grid(spill, source.delimiter)
            names = distinct_names(layout.names, list(range(1, len(layout.names) + 1)), Receipt())
            spelled = {*options.category, *options.verbatim}
            grid.fill(body.batches, {j for j, n in enumerate(names) if to_predict or n in spelled})
        except UnicodeError:
            raise TableError("The file is not all in one encoding; set `encoding`.") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as fault:
            if is_disk_full(fault):
                raise
            raise TableError(f"The file is damaged: {str(fault).splitlines()[0]}") from None
        if to_predict:
            grid.ragged = body.ragged
            grid.drop_rows(body.rows_after_data(grid.lines))
        if not len(grid.lines):
            raise TableError("The table has no rows under its header.")
        body.report(receipt, int(grid.lines[-1]))
        drop_totals(grid, options.keep_line, receipt, only_last=to_predict)
        _name_columns(grid, layout.names, receipt)
        yield grid


def _layout_of(
    source: Source,
    header_row: int | None,
    max_columns: int,
    receipt: Receipt,
    inputs: Collection[str] | None,
) -> Layout:
    head = source.head()
    width = len(source.names or max((row.cells for row in head), key=len, default=[]))
    if width > max_columns:
        limit = f"the limit is {max_columns:,} (LEASTWISE_MAX_COLUMNS)"
        raise TooLargeError(f"The table has {width:,} columns; {limit}.")
    if source.names:
        return Layout([tidy_name(name) for name in source.names], 1, [], [])
    if header_row is None and inputs:
        header_row = line_with_names(head, inputs)
    return find_layout(head, header_row, source.delimiter, receipt)


def _name_columns(grid: Grid, header: list[str], receipt: Receipt) -> None:
    """Columns with neither a name nor a value are dropped."""
    kept = [j for j, name in enumerate(header) if name or _has_values(grid.column(j))]
    if dropped := len(header) - len(kept):
        receipt.add(
            "skipped_columns", f"Skipped {dropped:,} of the columns, with no name or values."
        )
    grid.pieces = [grid.pieces[j] for j in kept]
    grid.names = distinct_names([header[j] for j in kept], [j + 1 for j in kept], receipt)
    for j, name in zip(kept, grid.names, strict=True):
        if j in grid.known.with_na:
            receipt.about(name, "missing_markers", "read as missing: `NA`.")


def _has_values(cells: pl.Series) -> bool:
    return cells.str.contains(r"\S").any() if cells.dtype == pl.String else bool(cells.count())


def _check_named_columns(grid: Grid, options: ReadOptions) -> None:
    for option in TYPE_OPTIONS:
        for name in set(getattr(options, option)) - set(grid.names):
            raise TableError(f"{option}: no column `{name}`; {suggestion(name, grid.names)}")
