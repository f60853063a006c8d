"""Predictions from a stored model: a value, an interval and a status for each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Integers, Mask, finite
from app.core.features import level_codes
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.formula.tree import quote
from app.core.model import AnyModel, Solution
from app.core.rows import row_weights
from app.core.sample import Block
from app.core.table import Column, Table
from app.core.uncertainty import Interval, margins
from app.errors import as_code, suggestion

Status = Literal[
    "ok",
    "extrapolation",
    "unseen_category",
    "missing_input",
    "invalid_input",
    "not_estimable",
    "no_solution",
    "ambiguous",
]
NAMED_LEVELS = 50  # unseen levels that get a message of their own


class Prediction(BaseModel):
    value: float | None
    lower: float | None
    upper: float | None
    status: Status
    message: str | None


class Reasons:
    """Each row's status and message, as an index into `known`. The first one given stands."""

    def __init__(self, n_rows: int) -> None:
        self.known: list[tuple[Status, str | None]] = [("ok", None)]
        self.of_row: Integers = np.zeros(n_rows, dtype=np.int32)

    def give(self, rows: Mask, status: Status, message: str) -> None:
        if (rows := rows & (self.of_row == 0)).any():
            self.of_row[rows] = len(self.known)
            self.known.append((status, message))


@dataclass
class Predicted:
    value: Floats
    lower: Floats
    upper: Floats
    reasons: Reasons

    def rows(self) -> list[Prediction]:
        reasons = (self.reasons.known[i] for i in self.reasons.of_row)
        return [
            Prediction(value=finite(v), lower=finite(low), upper=finite(up), status=s, message=m)
            for v, low, up, (s, m) in zip(self.value, self.lower, self.upper, reasons, strict=True)
        ]


@np.errstate(all="ignore")
def curve(model: AnyModel, solution: Solution, position: int, table: Table) -> Floats:
    """Values alone, NaN where there is none."""
    block, reasons = Block(table, slice(None), table.n_rows), Reasons(table.n_rows)
    values = model.transform.back_transform(_fitted(model, solution, position, block))
    _give_faults(reasons, model, solution, block)
    return np.where(reasons.of_row == 0, values, np.nan)


@np.errstate(all="ignore")
def predict(
    model: AnyModel,
    position: int,
    table: Table,
    unreadable: Mapping[str, Mask],
    level: float,
    interval: Interval,
) -> Predicted:
    """`table` has the model's columns. `unreadable` marks the cells that were not of their type."""
    block, reasons = Block(table, slice(None), table.n_rows), Reasons(table.n_rows)
    fitted, margin, without_interval = band(model, position, block, level, interval)
    values, *ends = (model.transform.back_transform(fitted + m) for m in (0, -margin, margin))
    lower, upper = np.minimum(*ends), np.maximum(*ends)

    for own in model.inputs:
        if own.name in unreadable and unreadable[own.name].any():
            wanted = "a date such as 2024-01-31" if own.type == "date" else f"a {own.type}"
            message = f"`{own.name}` cannot be read as {wanted}, or could be read in two ways."
            reasons.give(unreadable[own.name], "invalid_input", message)
    _give_faults(reasons, model, model.final, block)
    reasons.give(~np.isfinite(values), "invalid_input", "The model has no finite value here.")
    values = np.where(reasons.of_row == 0, values, np.nan)

    # A band that crosses a pole of the back-transform does not hold its own centre.
    bounded = (lower <= values) & (values <= upper) & np.isfinite(upper - lower)
    for outside, message in extrapolations(model, block):
        reasons.give(outside & bounded, "extrapolation", message)
        reasons.give(outside, "extrapolation", f"{message} {without_interval}")
    reasons.give(~bounded, "ok", without_interval)
    return Predicted(
        values, np.where(bounded, lower, np.nan), np.where(bounded, upper, np.nan), reasons
    )


def band(
    model: AnyModel,
    position: int,
    block: Block,
    level: float,
    interval: Interval,
    replicates: int = 1,
) -> tuple[Floats, Floats, str]:
    """Values and the half-widths of their intervals, on the fitted scale; and why one may be NaN.

    A prediction interval is for the mean of `replicates` new readings.
    """
    fitted, rule = _fitted(model, model.final, position, block), model.weights
    variance: Floats | float = 1.0 if interval == "prediction" else 0.0
    why = "it is unbounded in the target's units"
    if interval == "prediction" and rule and rule.kind != "count":
        weights = row_weights(rule, _with_response(model, block.table, fitted), slice(None))
        variance = np.where(weights > 0, 1 / weights, np.nan)
        why = f"it needs a positive value of {as_code(rule.value)} for this row"
    slopes = model.slopes(model.final, block)
    if (margin := margins(model, position, slopes, level, variance / replicates)) is None:
        margin, why = np.full(block.size, np.nan), "the fit leaves nothing to measure error with"
    return fitted, margin, f"There is no interval: {why}."


def _with_response(model: AnyModel, table: Table, fitted: Floats) -> Table:
    """For a weight such as `1/y^2`: where the response is not given, its prediction stands in."""
    name = model.target_columns[0]
    if name not in table.columns or quote(name) != model.transform.response:
        return table
    given = table.columns[name]
    values = np.where(given.is_missing(), model.transform.back_transform(fitted), given.read())
    return Table(table.n_rows, table.columns | {name: Column(given.summary, values)})


def extrapolations(model: AnyModel, block: Block) -> Iterator[tuple[Mask, str]]:
    """The rows that lie outside what was fitted, for each way of doing so."""
    for own in model.inputs:
        if own.low is not None and own.high is not None:
            column = block.table.columns[own.name].read()
            if (outside := (column < own.low) | (column > own.high)).any():
                yield outside, f"`{own.name}` is outside the range that was fitted."
    if envelope := model.final.envelope:
        reach = model.final.reach_under(model.slopes(model.final, block), envelope.strength)
        message = "Each input is in range, but together they are far from the fitted rows."
        yield np.asarray(reach) > envelope.most, message


def _fitted(model: AnyModel, solution: Solution, position: int, block: Block) -> Floats:
    fitted: Floats = model.values(solution, solution.coefficients[:, [position]], block)[0]
    return fitted


def _give_faults(reasons: Reasons, model: AnyModel, solution: Solution, block: Block) -> None:
    for own in model.inputs:
        missing = block.table.columns[own.name].is_missing()
        reasons.give(missing, "missing_input", f"`{own.name}` is missing.")
    for text in model.transforms:
        reasons.give(
            ~np.isfinite(block.values(text)), "invalid_input", f"{as_code(text)} has no value here."
        )
    for text, levels in model.levels.items():
        unseen = (level_codes(text, model.levels, block) < 0) & (reasons.of_row == 0)
        if not unseen.any():
            continue
        column = block.table.columns[columns_in(expression(text), block.table)[0]]
        values, rows = column.read(), np.flatnonzero(unseen)
        for row in rows[np.unique(values[rows], return_index=True)[1][:NAMED_LEVELS]].tolist():
            label = str(column.cells(slice(row, row + 1))[0])
            remedy = suggestion(label, levels.labels[:200])
            message = f"{as_code(text)} had no level for `{label:.80}` in training; {remedy}"
            reasons.give(unseen & (values == values[row]), "unseen_category", message)
        reasons.give(unseen, "unseen_category", f"{as_code(text)} had no such level in training.")
    broken = model.undetermined_rows(solution, block)
    reasons.give(broken, "not_estimable", "The inputs break a dependency that held in training.")
