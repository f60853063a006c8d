"""Numbers as people write them, under each decimal mark."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from app.core.arrays import Floats, Mask
from app.tables.options import DecimalMark

EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234: about one, or over a thousand
LEADING_ZERO = r"^0[0-9]+$"

_PLAIN_FORMS = dict(
    zip("０１２３４５６７８９．，％＋（）－−–‐￥＄’", "0123456789.,%+()----¥$'", strict=True)
)
_PLAIN_FORMS |= dict.fromkeys("\u00a0\u202f\u2009\u3000", " ")
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|kr\.?|Rs\.?|zł|元"
_DRESSED = (
    rf"^(?P<lead>[(+\- ]*)(?P<before>{_CURRENCY})?(?P<inner>[(+\- ]*)"
    r"(?P<body>[0-9][0-9.,' ]*?|[.,][0-9]+)(?P<exponent>[eE][+-]?[0-9]+|[dD][+-][0-9]+)?"
    rf"(?P<trail>[\-)]?) *(?P<after>[%‰]|{_CURRENCY}"
    rf"|(?: [\p{{L}}°]|[\p{{Ll}}°℃])[\p{{L}}/²³·]{{0,9}}"
    r"|\p{L}{2,4})? *(?P<close>\)?)$"
)
_MAGNITUDE = r"\W?([KMB]|m|mn|mio|Mio|million|b|bn|billion)"
_GROUPED = (
    r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:G[0-9]{3})+|[1-9][0-9]?(?:G[0-9]{2})+G[0-9]{3})(?:M[0-9]*)?$"
)


@dataclass
class Numbers:
    """Each cell's value with a decimal point and with a decimal comma, NaN where it has none.

    `units` has what was written beside the numbers: `%`, a currency or a unit.
    """

    point: Floats
    comma: Floats
    units: list[str] = field(default_factory=list)
    has_brackets: bool = False

    @property
    def readable(self) -> Mask:
        readable: Mask = ~(np.isnan(self.point) & np.isnan(self.comma))
        return readable

    @property
    def ambiguous(self) -> Mask:
        return np.abs(self.point - self.comma) > 0

    @property
    def marks(self) -> set[DecimalMark]:
        """The marks that some cell needs."""
        readable = self.readable
        needs: dict[DecimalMark, Floats] = {".": self.comma, ",": self.point}
        return {mark for mark, other in needs.items() if (readable & np.isnan(other)).any()}

    def under(self, mark: DecimalMark) -> Floats:
        """A cell that makes sense only with the other mark is read with that one."""
        own, other = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(own), other, own)


def read_numbers(cells: pl.Series, each_alone: bool = False) -> Numbers:
    """Most cells need only a cast. The rest are taken apart by a regular expression.

    With `each_alone`, no column vouches for a unit, so only currencies and percentages pass.
    """
    with_commas = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = Numbers(_cast(cells), _cast(with_commas))
    odd = cells.is_not_null().to_numpy() & ~numbers.readable
    odd |= cells.str.contains(EITHER_WAY).fill_null(False).to_numpy()
    if odd.any():
        _read_dressed(cells.filter(odd), odd, numbers, each_alone)
    return numbers


def _cast(texts: pl.Series) -> Floats:
    values = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _read_dressed(cells: pl.Series, places: Mask, numbers: Numbers, each_alone: bool) -> None:
    cells = cells.str.replace_many(_PLAIN_FORMS)
    cells = cells.str.replace(rf"^({_CURRENCY}) *-$", "${1}0")  # how accountants write zero
    parts = cells.str.extract_groups(_DRESSED).struct.unnest()
    signs = (parts["lead"] + parts["inner"] + parts["trail"] + parts["close"]).str.replace_all(
        " ", ""
    )
    after = parts["after"].fill_null("").str.strip_chars()
    unit = parts["before"].fill_null("") + after.replace("k", "")
    exponent = parts["exponent"].str.slice(1).cast(pl.Int64, strict=False).fill_null(0)
    # Shifting the exponent, where dividing would round, makes 7% exactly 0.07.
    exponent = exponent - 2 * (unit == "%").cast(pl.Int64) - 3 * (unit == "‰").cast(pl.Int64)
    exponent += 3 * (after == "k").cast(pl.Int64)
    sign = signs.replace_strict({"": 1, "+": 1, "-": -1, "()": -1}, default=None).to_numpy()
    for values, mark, group in (numbers.point, ".", "[,' ]"), (numbers.comma, ",", "[.' ]"):
        body = parts["body"].str.strip_chars()
        valid = body.str.contains(_GROUPED.replace("G", group).replace("M", f"[{mark}]"))
        digits = body.str.replace_all(group, "").str.replace(",", ".", literal=True)
        found = sign * _cast(digits + "e" + exponent.cast(pl.String))
        values[places] = np.where(valid.fill_null(False).to_numpy(), found, np.nan)
    numbers.has_brackets = bool((signs == "()").any())

    units = pl.repeat("", len(places), eager=True).scatter(np.flatnonzero(places), unit)
    if each_alone:
        unusual = ~units.fill_null("").str.contains(f"^(?:[%‰]|{_CURRENCY})?$").to_numpy()
    else:
        unusual = _unusual_units(units, numbers)
    numbers.point[unusual] = numbers.comma[unusual] = np.nan
    numbers.units = [own for own in units.filter(numbers.readable).unique() if own]


def _unusual_units(units: pl.Series, numbers: Numbers) -> Mask:
    """The cells whose unit is not the column's: `3 g` among kilograms is not 3."""
    counts = units.filter(numbers.readable).alias("unit").value_counts().sort("count", "unit")
    marked = counts.filter(pl.col("unit") != "")
    if marked.is_empty():
        return np.zeros(len(units), dtype=bool)
    usual, count = marked.row(-1)
    share = count / counts["count"].sum()
    is_bare: Mask = (units == "").to_numpy()
    fits: Mask = (units == usual).to_numpy()
    if pl.Series([usual]).str.contains(f"^(?:{_CURRENCY})$").item():
        return ~(fits | is_bare)
    if usual in {"%", "‰"}:  # beside 5%, a bare 0.04 is a fraction, but a bare 4 could be either
        fractions: Mask = is_bare & (np.abs(numbers.under(".")) < 1)
        return ~(fits | fractions) if share > 0.5 or (fractions == is_bare).all() else ~is_bare
    if share < 0.8:
        return ~is_bare
    # Beside 1.2m, a bare 950 may be of another size altogether.
    return ~fits if re.fullmatch(_MAGNITUDE, usual) else ~(fits | is_bare)
