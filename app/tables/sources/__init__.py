"""Tell formats apart by their content, since a raw body has no file name."""

import re
from collections.abc import Collection
from pathlib import Path

from app.errors import TableError
from app.tables.options import ReadOptions
from app.tables.receipt import Receipt
from app.tables.sources.base import Source
from app.tables.sources.delimited import Delimited
from app.tables.sources.json_table import ASIDES, read_json
from app.tables.sources.parquet import read_parquet
from app.tables.sources.text import as_utf8
from app.tables.sources.workbook import read_sheet

WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
OTHER_FILES = {
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF": "a PDF; copy its table into a spreadsheet",
    b"\x89PNG": "a picture; send the numbers themselves",
    b"\xff\xd8\xff": "a picture; send the numbers themselves",
}


def open_source(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    receipt: Receipt,
    inputs: Collection[str] | None,
) -> Source:
    """A file for prediction comes with the names of the model's `inputs`."""
    if path.is_dir():
        return read_parquet(path)
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(WORKBOOK):
        return read_sheet(path, options.sheet, receipt)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(path)
    for magic, what in OTHER_FILES.items():
        if start.startswith(magic):
            raise TableError(f"The file is {what}.")
    text = as_utf8(path, scratch, options.encoding, receipt)
    with text.open(encoding="utf-8") as file:
        opening = file.read(4096).lstrip()
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]', ASIDES.sub("", opening).lstrip()):
        return read_json(text)
    if re.match(r"<(\?xml|!doctype|html|table)", opening, re.IGNORECASE):
        raise TableError("The file is HTML or XML; open it in a spreadsheet and save it as xlsx.")
    return Delimited(text, options.delimiter, receipt, inputs)
