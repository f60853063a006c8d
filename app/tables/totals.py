"""Find total rows. A label is not enough, since `Total` can be a name: the numbers must agree."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import SupportsFloat

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.tables.cells import tidy
from app.tables.grid import Grid
from app.tables.numbers import read_numbers
from app.tables.receipt import Receipt, choice, name_lines

SUM_LABEL = (
    r"(.{0,40} )?(grand |sub[- ]?)?(totals?|totale|sum|summe|gesamt|insgesamt|overall)\b"
    r"|[合总總小共] *[计計]|合계|합계|итого"
)
MEAN_LABEL = r"(mean|average|avg|mittelwert|overall)\W*$|平 *均"
# These are also names and codes, and one of them can agree with the rows by chance.
OTHER_STATISTICS: dict[str, Callable[[Floats], SupportsFloat]] = {
    r"median\W*$": np.median,
    r"min(imum)?\W*$": np.min,
    r"max(imum)?\W*$": np.max,
    r"count\W*$": len,
    r"(sd|stdev|std\.? ?dev\.?)\W*$": lambda values: np.std(values, ddof=1),
}
SUMMARY_LABEL = rf"(?i)^\W*({'|'.join([SUM_LABEL, MEAN_LABEL, *OTHER_STATISTICS])})"
LABEL_COLUMNS = 3
MOST_LABELLED = 2_000  # more than this, and the label is a level
CHECKED_COLUMNS = 30
FIRST_YEAR, LAST_YEAR = 1800, 2100


def drop_totals(grid: Grid, keep: list[int], receipt: Receipt, only_last: bool = False) -> None:
    """With `only_last`, subtotals among the rows stay."""
    labels, among_values = _candidates(grid)
    rows = sorted(labels.keys() - set(np.flatnonzero(np.isin(grid.lines, keep))))
    if not rows or len(rows) > min(MOST_LABELLED, len(grid.lines) - 2):
        return
    tail = [row for i, row in enumerate(rows) if row == len(grid.lines) - len(rows) + i]
    confirmed = _confirmed(grid, {row: labels[row] for row in rows}, tail)
    confirmed |= {row for row in among_values.intersection(tail) if _is_sum_or_mean(labels[row])}
    # Under a confirmed total, further labelled rows such as `SD` are summaries too.
    if under := confirmed.intersection(tail):
        confirmed.update(row for row in tail if row > min(under) and labels[row])
    if only_last:
        confirmed.intersection_update(tail)
    if doubtful := [int(grid.lines[row]) for row in tail if labels[row] and row not in confirmed]:
        message = (
            f"Kept {name_lines(doubtful)}: labelled like a summary, but the numbers do not show it."
        )
        receipt.add("maybe_total", message, choice("Leave out", skip_line=doubtful))
    if lines := grid.lines[sorted(confirmed)].tolist():
        message = f"Skipped {name_lines(lines)} as totals or summaries of the other rows."
        receipt.add("skipped_total", message, choice("Keep them", keep_line=lines[:50]))
        grid.drop_rows(sorted(confirmed))


def _confirmed(grid: Grid, labels: dict[int, str], tail: list[int]) -> set[int]:
    """The rows whose numbers are what their labels say, in enough of the columns."""
    agreeing, checked = Counter[int](), Counter[int]()
    for readings in _number_columns(grid):
        verdicts = [dict(_verdicts(values, labels)) for values in readings]
        checked.update(verdicts[0].keys())
        agreeing.update({row for own in verdicts for row, agrees in own.items() if agrees})
    confirmed = set()
    for row, label in labels.items():
        if not label:
            is_summary = agreeing[row] >= max(checked[row], 2 - (len(grid.lines) > 6))
        elif _is_sum_or_mean(label):
            is_summary = agreeing[row] >= max(checked[row] / 3, 1)
        else:
            has_support = sum(agreeing[own] for own in tail) > 1
            is_summary = agreeing[row] == checked[row] > 0 and has_support
        is_in_place = row in tail or _says(label, SUM_LABEL)
        if is_summary and is_in_place:
            confirmed.add(row)
    return confirmed


def _says(label: str, statistic: str) -> bool:
    return bool(re.match(rf"(?i)\W*({statistic})", label))


def _is_sum_or_mean(label: str) -> bool:
    return _says(label, SUM_LABEL) or _says(label, MEAN_LABEL)


def _candidates(grid: Grid) -> tuple[dict[int, str], set[int]]:
    """Labels by row ("" if the last row alone has none), and the rows labelled among numbers."""
    labelled: dict[int, str] = {}
    among_values: set[int] = set()
    last = {}
    for j in {*range(min(LABEL_COLUMNS, len(grid.pieces))), len(grid.pieces) - 1}:
        cells = grid.column(j)
        if j == 0 and cells[-1] in {None, ""} and cells.null_count() <= 1:
            last = {len(cells) - 1: ""}
        if cells.dtype != pl.String:
            continue
        distinct = cells.unique()
        if (labels := distinct.str.contains(SUMMARY_LABEL)).any():
            rows = cells.is_in(distinct.filter(labels).implode()).arg_true().to_list()
            labelled.update(zip(rows, cells.gather(rows), strict=True))
            if distinct.filter(~labels).str.contains(r"^\W{0,3}[0-9]").all():
                among_values.update(rows)
    return last | labelled, among_values


def _number_columns(grid: Grid) -> Iterator[list[Floats]]:
    """Each column's values under both decimal marks, since that is not settled yet."""
    for cells in map(grid.column, range(min(len(grid.pieces), CHECKED_COLUMNS))):
        if cells.dtype != pl.String:
            yield [cells.to_numpy()]
        elif (numbers := read_numbers(tidy(cells))).readable.sum() > 2:
            yield [numbers.under("."), numbers.under(",")]


def _verdicts(values: Floats, labels: dict[int, str]) -> Iterator[tuple[int, bool]]:
    """Whether each row holds the statistic that its label names, if this column can tell."""
    values = np.where(np.isfinite(values), values, np.nan)
    others, rows = values.copy(), list(labels)
    others[rows] = np.nan
    present = others[~np.isnan(others)]
    if len(present) < 2:
        return
    low, high, total, above = present.min(), present.max(), present.sum(), np.nancumsum(values)
    are_years = FIRST_YEAR <= low <= high <= LAST_YEAR and not (present % 1).any()
    named: dict[str, Callable[[Floats], SupportsFloat]] = {MEAN_LABEL: np.mean, **OTHER_STATISTICS}
    statistic = cache(lambda name: float(named[name](present)))
    for start, row in zip([0, *rows], rows, strict=False):
        value, label = values[row], labels[row]
        # Any ordinary row would match a constant column, or the mean of some years.
        if (
            np.isnan(value)
            or value == low == high
            or (are_years and FIRST_YEAR <= value <= LAST_YEAR)
        ):
            continue
        if not label:
            yield row, abs(value - total) <= 1e-6 * abs(total)
            continue
        targets = [statistic(name) for name in named if _says(label, name)]
        if _says(label, SUM_LABEL):
            stretch = others[start:row]
            targets += [total]
            targets += [above[row - 1]] if row > 1 else []  # with rows such as `Total Recall`
            targets += [np.nansum(stretch)] if np.count_nonzero(~np.isnan(stretch)) > 1 else []
        agrees = any(_is_rounded(value, target) for target in targets)
        # A total row holds the mean of a column of rates, which counts neither way.
        if agrees or not (_says(label, SUM_LABEL) and _is_rounded(value, statistic(MEAN_LABEL))):
            yield row, agrees


def _is_rounded(value: float, exact: float) -> bool:
    """Either the parts or the result may have been rounded."""
    return abs(value - exact) <= 0.005 * abs(exact) or value in {round(exact, 1), round(exact, 2)}
