"""Find total rows. A label is not enough, since `Total` can be a name: the sums must agree too."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.tables.cells import tidy
from app.tables.grid import Grid
from app.tables.numbers import read_numbers
from app.tables.options import Receipt, choice, name_lines

SUMMARY_LABEL = (
    r"(?i)^\W*((.{0,40} )?(grand |sub[- ]?)?(totals?|totale|sum|summe|gesamt|insgesamt|overall)\b"
    r"|(mean|average|avg|mittelwert|median|min|max|minimum|maximum|count|sd|stdev"
    r"|std\.? ?dev\.?)\W*$"
    r"|[合总總小共] *[计計]|平 *均|合계|합계|итого)"
)
LABEL_COLUMNS = 3
MOST_LABELLED = 2_000  # more than this, and the label is a level
CHECKED_COLUMNS = 30


def drop_totals(grid: Grid, keep: list[int], receipt: Receipt) -> None:
    labelled, among_values, unlabelled_last = _candidates(grid)
    rows = sorted({*labelled, *unlabelled_last} - set(np.flatnonzero(np.isin(grid.lines, keep))))
    if not rows or len(rows) > min(MOST_LABELLED, len(grid.lines) - 2):
        return
    confirmed = {row for row in rows if row in among_values and row >= len(grid.lines) - len(rows)}
    agreeing = dict.fromkeys(rows, 0)
    checked = dict.fromkeys(rows, 0)
    for readings in _number_columns(grid):
        found = {row for values in readings for row in _summaries(values, rows, set(labelled))}
        for row in rows:
            agreeing[row] += row in found
            checked[row] += not np.isnan(readings[0][row])
    for row in rows:
        needed = (
            max(checked[row] / 3, 1)
            if row in labelled
            else max(checked[row], 2 - (len(grid.lines) > 6))
        )
        if agreeing[row] >= needed:
            confirmed.add(row)
    # Under a confirmed total, further labelled rows such as `SD` are summaries too.
    tail = [row for i, row in enumerate(rows) if row == len(grid.lines) - len(rows) + i]
    if confirmed.intersection(tail):
        confirmed.update(set(tail).intersection(labelled))
    if doubtful := [
        int(grid.lines[row]) for row in tail if row in labelled and row not in confirmed
    ]:
        message = (
            f"Kept {name_lines(doubtful)}: labelled like a total, but not the sum of the rows."
        )
        receipt.add("maybe_total", message, choice("Leave out", skip_line=doubtful))
    if lines := grid.lines[sorted(confirmed)].tolist():
        message = f"Skipped {name_lines(lines)} as totals or summaries of the other rows."
        receipt.add("skipped_total", message, choice("Keep them", keep_line=lines[:50]))
        grid.drop_rows(sorted(confirmed))


def _candidates(grid: Grid) -> tuple[list[int], set[int], list[int]]:
    """Labelled rows; those whose label is among numbers; and the last, if only it has none."""
    labelled: set[int] = set()
    among_values: set[int] = set()
    last = []
    for j in {*range(min(LABEL_COLUMNS, len(grid.pieces))), len(grid.pieces) - 1}:
        cells = grid.column(j)
        if j == 0 and cells[-1] in {None, ""} and cells.null_count() <= 1:
            last = [len(cells) - 1]
        if (
            cells.dtype == pl.String
            and (distinct := cells.unique()).str.contains(SUMMARY_LABEL).any()
        ):
            labels = distinct.str.contains(SUMMARY_LABEL)
            rows = cells.is_in(distinct.filter(labels).implode()).arg_true().to_list()
            labelled.update(rows)
            if distinct.filter(~labels).str.contains(r"^\W{0,3}[0-9]").all():
                among_values.update(rows)
    return sorted(labelled), among_values, last


def _number_columns(grid: Grid) -> Iterator[list[Floats]]:
    """Each column's values under both decimal marks, since that is not settled yet."""
    for cells in map(grid.column, range(min(len(grid.pieces), CHECKED_COLUMNS))):
        if cells.dtype != pl.String:
            yield [cells.to_numpy()]
        elif (numbers := read_numbers(tidy(cells))).readable.sum() > 2:
            yield [numbers.under("."), numbers.under(",")]


def _summaries(values: Floats, rows: list[int], labelled: set[int]) -> Iterator[int]:
    """The rows that equal the sum or mean of all other rows, or the sum of the stretch above."""
    others = np.where(np.isfinite(values), values, np.nan)
    others[rows] = np.nan
    if (count := np.count_nonzero(~np.isnan(others))) < 2 or not np.nanmax(np.abs(others)):
        return
    total = np.nansum(others)
    for start, row in zip([0, *rows], rows, strict=False):
        if row in labelled:
            stretch = others[start:row]
            targets = [total, total / count] if row >= len(values) - len(rows) else [total]
            targets += [np.nansum(stretch)] if np.count_nonzero(~np.isnan(stretch)) > 1 else []
            tolerance = 0.005  # the parts may have been rounded
        else:
            targets, tolerance = [total], 1e-6
        if any(abs(values[row] - target) <= tolerance * abs(target) for target in targets):
            yield row
