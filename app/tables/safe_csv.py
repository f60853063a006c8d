"""Write CSV that a spreadsheet will not run."""

from typing import BinaryIO

import polars as pl

FORMULA_OPENING = r"^[=+\-@\t\r＝＋－＠]"
SIGNED_NUMBER = r"^[+-][0-9.,]*([eE][+-]?[0-9]+)?%?$"


def write_csv(frame: pl.DataFrame, file: BinaryIO, with_header: bool = True) -> None:
    """Text that would open as a formula gets a leading apostrophe."""
    if with_header:
        names = _defused(pl.Series(frame.columns))
        pl.DataFrame([names.to_list()], orient="row").write_csv(file, include_header=False)
    columns = [_defused(column) if column.dtype == pl.String else column for column in frame]
    pl.DataFrame(columns).write_csv(file, include_header=False)


def _defused(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)  # far quicker than the patterns
    if numbers.is_finite().sum() == cells.count():
        return cells
    risky = cells.str.contains(FORMULA_OPENING).arg_true()
    risky = risky.filter(~cells.gather(risky).str.contains(SIGNED_NUMBER))
    return cells.clone().scatter(risky, "'" + cells.gather(risky)) if len(risky) else cells
