"""Formats that name their own columns: JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from app.errors import TableError
from app.tables.cells import cell_text
from app.tables.sources.base import BATCH_CELLS, KnownTypes, Row, Sheet, Source, numbered

ASIDES = re.compile(r"^(```|//|#).*", re.MULTILINE)  # code fences and comments


@dataclass
class Columns:
    frame: pl.DataFrame
    names: list[str] | None
    delimiter: str | None = None

    def head(self) -> list[Row]:
        return []

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        yield numbered(self.frame.clone(), 1)


class Parquet:
    delimiter: str | None = None

    def __init__(self, path: Path) -> None:
        """In a folder, subfolders such as `year=2024` become columns."""
        files = sorted(path.rglob("[!._]*.parquet")) if path.is_dir() else [path]
        if not files:
            raise TableError("The folder has no files that end in .parquet.")
        is_hive = path.is_dir() and "=" in str(files[0].parent.relative_to(path))
        self._file = pl.scan_parquet(files, glob=False, hive_partitioning=is_hive)
        schema = self._file.collect_schema()
        self.names: list[str] | None = schema.names()
        for name, kind in schema.items():
            if kind.is_nested() or kind == pl.Binary:
                raise TableError(f"`{name}` holds {kind} values; a cell must be a number or text.")
        self._cells = [_as_cells(pl.nth(j), kind) for j, kind in enumerate(schema.dtypes())]

    def head(self) -> list[Row]:
        return []

    def batches(self, first_line: int, width: int, known: KnownTypes) -> Iterator[pl.DataFrame]:
        for frame in self._file.select(self._cells).collect_batches(
            chunk_size=BATCH_CELLS // width + 1
        ):
            yield numbered(frame, first_line)
            first_line += frame.height


def _as_cells(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 3.6e9
    return column.cast(pl.Float64 if kind.is_numeric() else pl.String)


def read_json(path: Path) -> Source:
    content = path.read_text(encoding="utf-8")
    try:
        data = _values(ASIDES.sub("", content))
        if isinstance(data, list) and data and all(isinstance(row, list) for row in data):
            width = max(map(len, data))
            padded = ([*map(cell_text, row), *[""] * (width - len(row))] for row in data)
            return Sheet([Row(line, cells) for line, cells in enumerate(padded, 1)])
        if isinstance(data, dict) and _is_split(data):
            return _split_table(data)
        columns = _columns(data)
        frame = pl.DataFrame({str(j): _series(values) for j, values in enumerate(columns.values())})
    except (ValueError, OverflowError, RecursionError) as fault:
        raise TableError(f"The JSON cannot be read as a table: {fault}.") from None
    return Columns(frame, list(columns))


def _values(content: str) -> Any:
    """The one value of a JSON file, or a list of the values of JSON Lines."""
    decoder, values, position = json.JSONDecoder(), [], 0
    content = content.rstrip()
    while position < len(content):
        while content[position].isspace():
            position += 1
        value, position = decoder.raw_decode(content, position)
        values.append(value)
    return values[0] if len(values) == 1 else values


def _is_split(data: dict[str, Any]) -> bool:
    """Whether names and rows are listed apart, as by pandas' `orient="split"`."""
    names, rows = data.get("columns"), data.get("data")
    are_rows = isinstance(rows, list) and all(isinstance(row, list) for row in rows)
    return isinstance(names, list) and are_rows


def _split_table(data: dict[str, Any]) -> Sheet:
    """Row labels become columns, unless they only number the rows."""
    names = [" ".join(_texts(name)) for name in data["columns"]]
    rows, index = [_texts(row) for row in data["data"]], data.get("index")
    labels = [_texts(label) for label in index] if isinstance(index, list) else []
    if not all(len(label) == 1 and label[0].isdigit() for label in labels):
        if len(labels) != len(rows):
            raise ValueError("its `index` must have one label for each row of `data`")
        names = [""] * len(labels[0]) + names
        rows = [label + row for label, row in zip(labels, rows, strict=True)]
    return Sheet([Row(line, cells) for line, cells in enumerate(rows, 1)], names)


def _texts(values: Any) -> list[str]:
    """A name or a label is a list too, if it has several levels."""
    return [cell_text(value) for value in (values if isinstance(values, list) else [values])]


def _columns(data: Any) -> dict[str, list[Any]]:
    if isinstance(data, dict):
        lists = [value for value in data.values() if isinstance(value, list)]
        wrapped = [own for own in lists if own and isinstance(own[0], dict)]
        if len(wrapped) == 1:  # such as {"items": [rows], "next": null}
            data = wrapped[0]
        elif data and all(isinstance(value, dict) for value in data.values()):
            return _labelled_columns(data)
        elif not lists:
            data = [data]
        elif len(lists) < len(data) or len(set(map(len, lists))) > 1:
            raise ValueError("its columns must be lists of one length")
        else:
            return data
    if not all(isinstance(row, dict) for row in data):
        raise ValueError("send a list of row objects, or an object of columns")
    names = dict.fromkeys(name for row in data for name in row)
    return {name: [row.get(name) for row in data] for name in names}


def _labelled_columns(data: dict[str, dict[str, Any]]) -> dict[str, list[Any]]:
    """As pandas writes a table: each column by row label, or each numbered row by column."""
    labels = dict.fromkeys(label for own in data.values() for label in own)
    if all(map(str.isdigit, data)) and not all(map(str.isdigit, labels)):
        return _columns(list(data.values()))
    columns = {name: [own.get(label) for label in labels] for name, own in data.items()}
    return columns if all(map(str.isdigit, labels)) else {"": list(labels)} | columns


def _series(values: list[Any]) -> pl.Series:
    if set(map(type, values)) <= {int, float, type(None)}:
        return pl.Series([None if v is None else float(v) for v in values], dtype=pl.Float64)
    return pl.Series([cell_text(value) for value in values], dtype=pl.String)
