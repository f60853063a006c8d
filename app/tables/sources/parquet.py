"""A Parquet file, or a folder of them."""

from pathlib import Path

import polars as pl

from app.errors import TableError
from app.tables.sources.base import BATCH_CELLS, NamedColumns


def read_parquet(path: Path) -> NamedColumns:
    """In a folder, subfolders such as `year=2024` become columns."""
    files = sorted(path.rglob("[!._]*.parquet")) if path.is_dir() else [path]
    if not files:
        raise TableError("The folder has no files that end in .parquet.")
    is_hive = path.is_dir() and "=" in str(files[0].parent.relative_to(path))
    scan = pl.scan_parquet(files, glob=False, hive_partitioning=is_hive)
    schema = scan.collect_schema()
    for name, kind in schema.items():
        if kind.is_nested() or kind == pl.Binary:
            raise TableError(f"`{name}` holds {kind} values; a cell must be a number or text.")
    cells = scan.select(_as_cells(pl.nth(j), kind) for j, kind in enumerate(schema.dtypes()))
    return NamedColumns(
        lambda: cells.collect_batches(chunk_size=BATCH_CELLS // len(schema) + 1), schema.names()
    )


def _as_cells(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 3.6e9
    return column.cast(pl.Float64 if kind.is_numeric() else pl.String)
