"""JSON and JSON Lines, in the shapes that tables are saved in."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from app.errors import TableError
from app.tables.cells import cell_text
from app.tables.sources.base import (
    NamedColumns,
    Row,
    Sheet,
    Source,
)

ASIDES = re.compile(r"^(```|//|#).*", re.MULTILINE)  # code fences and comments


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
    return NamedColumns(lambda: [frame.clone()], list(columns))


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
