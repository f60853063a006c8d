"""What single cells look like: enough to tell a header or a footnote from data."""

import re
import unicodedata
from typing import Literal

import polars as pl

from app.core.table import level_label
from app.tables.dates import is_date

Kind = Literal["empty", "missing", "value", "text"]

SPREADSHEET_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT!"
# Spelled exactly, because among words `Na`, `None` and `-` can be real levels.
MISSING_TEXT = [
    *SPREADSHEET_ERRORS.split(),
    *[r"NA", r"N/A", r"n/a", r"NaN", r"nan", r"NULL", r"null", r"?", r"..", r"\N", r"<NA>"],
]
# Compared in lower case.
MISSING_VALUE = sorted(
    {marker.lower() for marker in MISSING_TEXT}
    | {
        "none",
        "nil",
        "nat",
        "missing",
        "n.a.",
        ".",
        "...",
        "…",
        "-",
        "--",
        "---",
        "–",
        "—",
        "/",
        "∞",
        "-∞",
    }
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")}
)

_CURRENCY = r"[A-Z]{0,2}[$€£¥￥₹₩₽]|USD|EUR|GBP|CHF|CNY|RMB|JPY|kr\.?|Rs\.?"
_NUMBER = re.compile(
    rf"[(<>≤≥~+\-−–－\s]*(?:{_CURRENCY})?[(+\-−\s]*[.,]?\d[\d.,．'’:\s]*(?:[eEdD][+\-−]?\d+)?"
    r"[\s\-)]*(?:[%％‰$€£¥₹₩₽元]|(?<=\s)[^\d\s]{1,6}|[a-zµ°℃]{1,3}|°[CF]|[AP]M)?\)?"
)
_THREE_DECIMALS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
_NOT_DETECTED = re.compile(r"n\.?d\.?|<?\s*(lod|loq|bdl|bql)|trace", re.IGNORECASE)


def kind_of(cell: str) -> Kind:
    if not cell:
        return "empty"
    if cell.lower() in MISSING_VALUE or _NOT_DETECTED.fullmatch(cell):
        return "missing"
    if len(cell) >= 60 or cell.endswith(":"):
        return "text"
    return "value" if _NUMBER.fullmatch(cell) or is_date(cell) else "text"


def tidy(cells: pl.Series) -> pl.Series:
    """Without padding, and null if that leaves nothing."""
    cells = cells.str.strip_chars()
    if cells.str.contains('[\0\ufeff\u200b]|^="').any():
        cells = cells.str.replace_all("[\0\ufeff\u200b]", "").str.replace('^="(.*)"$', "$1")
        cells = cells.str.strip_chars()
    return cells.set(cells == "", None) if (cells == "").any() else cells


def tidy_name(text: str) -> str:
    if text.endswith("e0") and re.fullmatch(_THREE_DECIMALS, text[:-2]):
        return text[:-2]  # see `cell_text`
    return " ".join(unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", text)).split())


def cell_text(value: object) -> str:
    """A typed value as the text that a clean CSV file would hold."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int | float):
        text = level_label(value)
        # `1.234` could be read as over a thousand; `1.234e0` cannot.
        return text + "e0" if re.fullmatch(_THREE_DECIMALS, text) else text
    raise ValueError("a cell must be a number, text, true, false or null")


def as_shown(cells: pl.Series) -> pl.Series:
    """Without the exponent that `cell_text` adds, for cells that people will see as text."""
    return cells.str.replace(f"^({_THREE_DECIMALS})e0$", "$1")
