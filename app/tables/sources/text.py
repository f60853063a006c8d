"""Bytes to text."""

import io
import re
import shutil
from pathlib import Path

import chardet
from chardet.enums import EncodingEra

from app.errors import TableError
from app.tables.receipt import Receipt

BLOCK_BYTES = 1 << 18
EVIDENCE_CELLS = 2_000
SYMBOLS = "€£¥°±²µ½\u00a0".encode("cp1252")
MAIN_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 gb18030 big5hkscs cp932 cp1252"


def as_utf8(path: Path, scratch: Path, encoding: str | None, receipt: Receipt) -> Path:
    """The file as UTF-8 that a newline splits into lines: itself, or a copy in `scratch`."""
    name = encoding or _detect(path)
    if encoding is None and not re.match("ascii|utf-8", name, re.IGNORECASE):
        receipt.add("encoding", f"The text is read as {name}; if names look wrong, set `encoding`.")
    with path.open("rb") as file:
        is_plain = not re.search(rb"^\xef\xbb\xbf|\r[^\n]", file.read(BLOCK_BYTES))
    if is_plain and encoding is None and name.lower() in {"ascii", "utf-8"}:
        return path
    copy = scratch / "utf-8"
    try:
        with (
            path.open(encoding=name) as text,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            target.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, target, BLOCK_BYTES)
    except UnicodeError:
        raise TableError(f"The file is not {name} text; set `encoding`.") from None
    return copy


def lines_of(data: bytes) -> list[str]:
    return io.StringIO(data.decode(), newline=None).readlines()


def _detect(path: Path) -> str:
    """Detection is far surer on the cells that are not ASCII than on the digits around them."""
    evidence: dict[bytes, None] = {}
    with path.open("rb") as file:
        while len(evidence) < EVIDENCE_CELLS and (block := file.read(BLOCK_BYTES)):
            rest = file.readline(4096)
            if not (block.isascii() and rest.isascii()):
                cells = re.split(rb'[,;\t\r\n"]', block + rest)
                evidence |= dict.fromkeys(cell for cell in cells if not cell.isascii())
    sample = b"\n".join(evidence)
    # Symbols alone show no language, and as a letter `£` would pass for Thai or Polish.
    has_letters = not sample.translate(None, SYMBOLS).isascii()
    found = chardet.detect(
        sample,
        encoding_era=EncodingEra.MODERN_WEB,
        include_encodings=None if has_letters else MAIN_ENCODINGS.split(),
        prefer_superset=True,
    )
    if found["encoding"] is None:
        raise TableError("The file is not text, a workbook or Parquet; if it is, set `encoding`.")
    return found["encoding"]
