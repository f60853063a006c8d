"""Read a CSV or JSON file as a grid of text cells."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from app.core.notes import Note
from app.errors import TableError
from app.tables.columns import cell_text

Grid = dict[str, pl.Series]


def read_grid(path: Path) -> tuple[Grid, list[Note]]:
    with path.open("rb") as file:
        start = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise TableError("The file is empty; send a table with a header row.")
    header, columns = _read_json(path) if start[:1] in b"[{" else _read_csv(path)
    if not columns or not len(columns[0]):
        raise TableError("The table has no rows under its header.")
    names, notes = _distinct_names(header)
    return dict(zip(names, columns, strict=True)), notes


def _read_csv(path: Path) -> tuple[list[str], list[pl.Series]]:
    try:
        with path.open("rb") as file:
            first_line = file.readline(1 << 20)
        separator = "\t" if b"\t" in first_line else ","
        frame = pl.read_csv(
            path, has_header=False, infer_schema=False, separator=separator, glob=False
        )
    except pl.exceptions.PolarsError as fault:
        reason = str(fault).splitlines()[0]
        raise TableError(f"The file is not UTF-8 CSV with even rows: {reason}") from None
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    if frame.is_empty():
        return [], []
    return [name or "" for name in frame.row(0)], frame.slice(1).get_columns()


def _read_json(path: Path) -> tuple[list[str], list[pl.Series]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        try:
            data = json.loads(text)
        except json.JSONDecodeError:
            data = [json.loads(line) for line in text.split("\n") if line.strip()]
        columns = _json_columns(data)
        return list(columns), [
            pl.Series(map(cell_text, v), dtype=pl.String) for v in columns.values()
        ]
    except (ValueError, RecursionError) as fault:
        raise TableError(f"The JSON cannot be read as a table: {fault}") from None


def _json_columns(data: Any) -> dict[str, list[Any]]:
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return {name: [row.get(name) for row in data] for name in names}
    if isinstance(data, dict) and all(isinstance(values, list) for values in data.values()):
        if len({len(values) for values in data.values()}) > 1:
            raise ValueError("its columns differ in length")
        return data
    raise ValueError("send a list of row objects, or an object of columns")


def _distinct_names(header: list[str]) -> tuple[list[str], list[Note]]:
    names: dict[str, None] = {}
    notes = []
    given = {name.strip() for name in header}
    for position, written in enumerate(header, 1):
        name = base = written.strip() or f"column_{position}"
        count = 1
        while name in names or (name != written.strip() and name in given):
            count += 1
            name = f"{base}_{count}"
        if name != written.strip():
            message = f"Column {position} had a blank or repeated name, and is called `{name}`."
            notes.append(Note(code="renamed_column", message=message))
        names[name] = None
    return list(names), notes
