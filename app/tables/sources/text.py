"""Bytes to text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet
from chardet.enums import EncodingEra

from app.errors import TableError
from app.tables.options import Receipt

EVIDENCE_BYTES = 1 << 16


class TextFile:
    def __init__(self, path: Path, encoding: str | None, receipt: Receipt) -> None:
        self.path, self.encoding = path, encoding or _detect(path)
        if not encoding and not re.match("ascii|utf-8", self.encoding, re.IGNORECASE):
            message = f"The text is read as {self.encoding}; if names look wrong, set `encoding`."
            receipt.add("encoding", message)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Every kind of line end arrives as a newline."""
        try:
            with self.path.open(encoding=self.encoding) as file:
                yield file
        except UnicodeError:
            raise TableError(f"The file is not {self.encoding} text; set `encoding`.") from None


def _detect(path: Path) -> str:
    """Detection is far surer on the cells that are not ASCII than on the digits around them."""
    evidence: dict[bytes, None] = {}
    with path.open("rb") as file:
        while len(evidence) < 2000 and (block := file.read(EVIDENCE_BYTES) + file.readline(4096)):
            if not block.isascii():
                cells = re.split(rb'[,;\t\r\n"]', block)
                evidence |= dict.fromkeys(cell for cell in cells if not cell.isascii())
    sample = b"\n".join(evidence)
    found = chardet.detect(sample, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True)
    if found["encoding"] is None:
        raise TableError("The file is not text, a workbook or Parquet; if it is, set `encoding`.")
    return found["encoding"]
