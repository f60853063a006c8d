"""Dates and times in their common spellings, as days since 1970."""

import re
import unicodedata
from contextlib import suppress
from datetime import date

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.tables.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
MICROSECONDS_A_DAY = 86_400_000_000
EXCEL_1970 = 25_569  # the serial number of 1970-01-01

_MONTH_NAMES = [
    "january januar janvier enero ene",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
]
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
}
_CLOCK = (
    r"(?P<hour>[0-9]{1,3}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[aApP]\.?[mM]\.?)?"
)
_ZONE = r"\s*(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?"
_MOMENT = rf"^(?P<date>.*?)(?:[T\s,_]+{_CLOCK}{_ZONE})?$"
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th)\b| de\b")
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")


def is_date(cell: str) -> bool:
    match = re.match(_MOMENT, cell)
    return match is not None and not np.isnan(_calendar(match["date"])).all()


def read_dates(cells: pl.Series) -> Floats:
    """Shape (3, cells): the reading under each of `ORDERS`, NaN where there is none."""
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()
    texts = parts["date"].fill_null("")
    distinct = texts.unique()
    days = np.array([_calendar(text) for text in distinct]).reshape(-1, 3)
    days = days[texts.cast(pl.Enum(distinct)).to_physical().to_numpy()].T
    offset = (_number(parts["hours"]) * 60 + _number(parts["minutes"])) * 60e6
    offset = np.where((parts["sign"] == "-").fill_null(False).to_numpy(), -offset, offset)
    clock = _microseconds(parts)
    clock[clock > MICROSECONDS_A_DAY] = np.nan
    moments: Floats = (days * MICROSECONDS_A_DAY + (clock - offset)) / MICROSECONDS_A_DAY
    return moments


def read_hours(cells: pl.Series) -> Floats:
    """Times of day and durations, such as 18:30, in hours."""
    parts = cells.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    return np.where(parts["hour"].is_null().to_numpy(), np.nan, _microseconds(parts) / 3.6e9)


def from_compact(numbers: Floats) -> Floats:
    """Dates written as 20240131."""
    texts = pl.Series(numbers).cast(pl.Int64, strict=False).cast(pl.String)
    days = texts.str.to_date("%Y%m%d", strict=False).cast(pl.Float64).to_numpy()
    return np.where(
        (numbers >= 1800_01_01) & (numbers < 2200_00_00) & (numbers % 1 == 0), days, np.nan
    )


def from_serial(numbers: Floats) -> Floats:
    """A spreadsheet's day numbers, which end with the year 9999."""
    return np.where((numbers > 0) & (numbers < 2_958_465), numbers - EXCEL_1970, np.nan)


def _number(digits: pl.Series) -> Floats:
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0).to_numpy()


def _microseconds(parts: pl.DataFrame) -> Floats:
    hour, half = _number(parts["hour"]), parts["half"].str.to_lowercase().str.head(1).fill_null("")
    hour = np.where((half == "").to_numpy(), hour, hour % 12 + 12 * (half == "p").to_numpy())
    return np.round((hour * 3600 + _number(parts["minute"]) * 60 + _number(parts["second"])) * 1e6)


def _calendar(text: str) -> list[float]:
    """The day under each of `ORDERS`. They agree unless the text leaves the order open."""
    if len(text) == 10 and text[4] == text[7] == "-":
        return [_day(*text.split("-", 2))] * 3
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", text[:60]).lower())
    text = re.sub(r" ?[年月년월] ?", "-", text.rstrip("日일")).removesuffix("-")
    if match := _NUMERIC.fullmatch(text):
        first, mark, second, third = match.groups()
        if len(first) == 4:
            return [_day(first, second, third)] * 3
        if len(third) == 4 or mark == "/" or len(text) == 8:  # so that 1.2.10 is no date
            month_first = np.nan if mark == "." else _day(third, first, second)
            return [_day(third, second, first), month_first, _day(first, second, third)]
    elif match := re.fullmatch(r"(?P<y>\d{4})[-/](?P<m>\d\d?)|(?P<n>\d\d?)/(?P<z>\d{4})", text):
        return [_day(match["y"] or match["z"], match["m"] or match["n"], "1")] * 3
    elif len(words := re.findall(r"\d+|[^\W\d]+", text)) in {2, 3}:
        return [_day_with_month_name(words)] * 3
    return [np.nan] * 3


def _day_with_month_name(words: list[str]) -> float:
    months, numbers = [w for w in words if w in MONTHS], [w for w in words if w.isdigit()]
    if len(months) != 1 or len(numbers) != len(words) - 1:
        return np.nan
    if len(numbers) == 1:  # `Jan 24` could be a day or a year, so only `Jan 2024` counts
        return _day(numbers[0], str(MONTHS[months[0]]), "1") if len(numbers[0]) == 4 else np.nan
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return _day(year, str(MONTHS[months[0]]), day)


def _day(year: str, month: str, day: str) -> float:
    with suppress(ValueError):
        full_year = int(year) + {2: 2000 if int(year) < 69 else 1900}.get(len(year), 0)
        if len(year) in {2, 4} and len(day) <= 2:
            return (date(full_year, int(month), int(day)) - date(1970, 1, 1)).days
    return np.nan
