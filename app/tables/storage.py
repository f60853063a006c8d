"""A dataset's columns on disk. Once written, they never change.

`columns.bin` holds the columns end to end, little-endian: float64 for numbers and dates, and int32
codes, padded to a multiple of 8 bytes, for categories. `levels-N.json` lists the levels of
column N. `twins.npy` exists if the table has copied rows.
"""

import json
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from app.core.table import Column, ColumnSummary, Table
from app.core.twins import find_twins


def write_table(folder: Path, columns: Iterable[Column]) -> tuple[int, list[ColumnSummary]]:
    """Store columns one at a time, and return the number of rows and their summaries."""
    summaries, n_rows = [], 0
    with (folder / "columns.bin").open("wb") as file:
        for position, column in enumerate(columns):
            n_rows = len(column.values)
            column.values.astype(_dtype(column.summary), copy=False).tofile(file)
            file.write(bytes(-file.tell() % 8))
            if column.type == "category":
                (folder / f"levels-{position}.json").write_text(json.dumps(column.levels))
            summaries.append(column.summary)
    stored = open_table(folder, n_rows, summaries)
    twins = find_twins([column.values for column in stored.columns.values()])
    if twins is not None:
        np.save(folder / "twins.npy", twins)
    for path in folder.iterdir():
        with path.open("r+b") as written:
            os.fsync(written.fileno())
    return n_rows, summaries


def open_table(folder: Path, n_rows: int, summaries: Sequence[ColumnSummary]) -> Table:
    """Map the columns. Only the parts that are used get read."""
    data = np.memmap(folder / "columns.bin", mode="r")
    columns, offset = {}, 0
    for position, summary in enumerate(summaries):
        values = np.frombuffer(data, _dtype(summary), n_rows, offset)
        offset += values.nbytes + -values.nbytes % 8
        levels = partial(_read_levels, folder / f"levels-{position}.json")
        columns[summary.name] = Column(summary, values, levels)
    twins = folder / "twins.npy"
    return Table(n_rows, columns, np.load(twins, mmap_mode="r") if twins.exists() else None)


def _dtype(summary: ColumnSummary) -> str:
    return "<i4" if summary.type == "category" else "<f8"


def _read_levels(path: Path) -> list[str]:
    levels: list[str] = json.loads(path.read_bytes())
    return levels
