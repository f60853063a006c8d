"""What the wording of a cell suggests: a unit, an excuse for a value, a sentence, a label."""

import re

from app.tables.cells import kind_of
from app.tables.dates import is_date

UNIT = re.compile(
    r"[(\[（].*[)\]）]|.{0,8}[/%°℃µμΩ$€£¥²³].{0,8}|[munpkcMG]?(m|g|s|L|l|V|A|W|Hz|Pa|N|J|mol|M)[23]?"
    r"|(?i:sec|min|hr?|hours?|d|days?|yrs?|years?|months?|seconds|minutes|deg ?[cf]?|rad|ppm"
    r"|ppb|rpm|[mk]?bar|psi|atm|lbs?|ft|in|mph|kwh|db|usd|eur|gbp|a\.?u\.?|od|counts?|cps|pcs"
    r"|units?|percent|mmhg|bpm|sccm|[km]?ohms?|volts|amps|watts|inches|feet|pounds|degrees|-+"
    r"|[ymd\-:h ]{8,})|[KCF]|[万亿千]?[元人吨米]"
)
FAILURE = r"(err|error|unknown|lost|fail(ed|ure)?|pending|invalid|absent|refused|broken|tb[acd])\W*"
_EXCUSE = re.compile(rf"(?i){FAILURE}|(no|not|below|above|see|too) .*")
_CONNECTIVES = frozenset(["of", "and", "the", "for", "de", "la", "del", "da", "do", "van", "von"])


def is_excuse(cell: str) -> bool:
    """What people write where a value should have been."""
    return bool(_EXCUSE.fullmatch(cell))


def is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)[0-9]{2}|2100", cell))


def is_sentence(text: str) -> bool:
    """A long name, such as `Saint Vincent and the Grenadines`, has few words in lower case."""
    words = text.split()
    plain = [word for word in words[1:] if word.islower() and word not in _CONNECTIVES]
    return len(plain) > 2 or len(words) > 10 or bool(re.search("[，。]", text))


def style_of(cell: str) -> str:
    """The cells of a column mostly share a style, and its name or a footnote often has another."""
    if kind_of(cell) == "value":
        if is_date(cell):
            return "date"
        return "year" if is_year(cell) else "quantity" if cell[-1].isalpha() else "number"
    if is_sentence(cell):
        return "sentence"
    if re.search(r"\d", cell):
        return "code"
    return "upper" if cell.isupper() else "lower" if cell.islower() else "capitalised"
