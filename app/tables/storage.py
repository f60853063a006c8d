"""A dataset's columns on disk. Once written, they never change.

`columns.bin` holds the columns end to end, little-endian: float64 for numbers and dates, and int32
codes, padded to a multiple of 8 bytes, for categories. `levels-N.json` lists the levels of
column N. `twins.npy` exists if the table has copied rows.
"""

import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.table import Column, ColumnSummary, Table
from app.core.twins import find_twins


def write_table(folder: Path, columns: Iterable[Column]) -> tuple[int, list[ColumnSummary]]:
    """Store columns one at a time, and return the number of rows and their summaries."""
    summaries, n_rows = [], 0
    with (folder / "columns.bin").open("wb") as file, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(file.flush)
        for position, column in enumerate(columns):
            values = np.ascontiguousarray(column.values, _dtype(column.summary))
            writing.result()  # so that only one column waits in memory while the next is made
            writing = thread.submit(file.writelines, [values.data, bytes(-values.nbytes % 8)])
            if column.type == "category":
                (folder / f"levels-{position}.json").write_text(json.dumps(column.levels))
            summaries.append(column.summary)
            n_rows = len(values)
        writing.result()
        file.flush()
        written = [path for path in folder.iterdir() if path.is_file()]
        forcing = thread.map(force_to_disk, written)
        stored = open_table(folder, n_rows, summaries)
        if (twins := find_twins([own.values for own in stored.columns.values()])) is not None:
            np.save(folder / "twins.npy", twins)
            force_to_disk(folder / "twins.npy")
        list(forcing)
    return n_rows, summaries


def force_to_disk(path: Path) -> None:
    """A file's content, or a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_table(folder: Path, n_rows: int, summaries: Sequence[ColumnSummary]) -> Table:
    """Map the columns. Only the parts that are used get read."""
    data = np.memmap(path := str(folder / "columns.bin"), mode="r")  # a Path would be resolved
    columns, offset = {}, 0
    for position, summary in enumerate(summaries):
        values = np.frombuffer(data, _dtype(summary), n_rows, offset)
        reopen = partial(_map, path, _dtype(summary), n_rows, offset)
        offset += values.nbytes + -values.nbytes % 8
        levels = partial(_read_levels, folder, position)
        columns[summary.name] = Column(summary, values, levels, reopen=reopen)
    twins = folder / "twins.npy"
    return Table(n_rows, columns, np.load(twins, mmap_mode="r") if twins.exists() else None)


def _map(path: str, dtype: str, n_rows: int, offset: int) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r", offset, (n_rows,)))


def _dtype(summary: ColumnSummary) -> str:
    return "<i4" if summary.type == "category" else "<f8"


def _read_levels(folder: Path, position: int) -> list[str]:
    levels: list[str] = json.loads((folder / f"levels-{position}.json").read_bytes())
    return levels
