"""Predictions from a stored model: a value, an interval and a status for each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Integers, Mask, finite
from app.core.features import level_codes
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.inference import error_scale, t_quantile
from app.core.model import AnyModel, Solution
from app.core.sample import Block
from app.core.table import Table
from app.errors import suggestion

Status = Literal[
    "ok", "extrapolation", "unseen_category", "missing_input", "invalid_input", "not_estimable"
]
Interval = Literal["prediction", "confidence"]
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
    block, reasons = Block(table, slice(None), table.n_rows, model.weights), Reasons(table.n_rows)
    fitted = _fitted(model, model.final, position, block)
    margin, without_interval = _margin(model, position, block, level, interval)
    values, *ends = (model.transform.back_transform(fitted + m) for m in (0, -margin, margin))
    lower, upper = np.minimum(*ends), np.maximum(*ends)

    for own in model.inputs:
        if own.name in unreadable:
            wanted = "a date such as 2024-01-31" if own.type == "date" else f"a {own.type}"
            message = f"`{own.name}` cannot be read as {wanted}, or could be read in two ways."
            reasons.give(unreadable[own.name], "invalid_input", message)
    _give_faults(reasons, model, model.final, block)
    reasons.give(~np.isfinite(values), "invalid_input", "The model has no finite value here.")
    values = np.where(reasons.of_row == 0, values, np.nan)

    # A band that crosses a pole of the back-transform does not hold its own centre.
    bounded = (lower <= values) & (values <= upper) & np.isfinite(upper - lower)
    for own in model.inputs:
        if own.low is not None and own.high is not None:
            column = table.columns[own.name].read()
            outside = (column < own.low) | (column > own.high)
            message = f"`{own.name}` is outside the range that was fitted."
            reasons.give(outside & bounded, "extrapolation", message)
            reasons.give(outside, "extrapolation", f"{message} {without_interval}")
    reasons.give(~bounded, "ok", without_interval)
    return Predicted(
        values, np.where(bounded, lower, np.nan), np.where(bounded, upper, np.nan), reasons
    )


def _fitted(model: AnyModel, solution: Solution, position: int, block: Block) -> Floats:
    fitted: Floats = model.values(solution, solution.coefficients[:, [position]], block)[0]
    return fitted


def _margin(
    model: AnyModel, position: int, block: Block, level: float, interval: Interval
) -> tuple[Floats, str]:
    """Half the width of the t interval on the fitted scale, and why a row may have none."""
    scale, inverse_factor = error_scale(model, position), model.final.inverse_factor
    if scale is None or inverse_factor is None:
        why = (
            "only an exact, unpenalised fit has one"
            if inverse_factor is None
            else "no residual df is left"
        )
        return np.full(block.size, np.nan), f"There is no interval: {why}."
    variance = ((inverse_factor.T @ model.slopes(model.final, block)) ** 2).sum(axis=0)
    why = "it is unbounded in the target's units"
    if interval == "prediction":
        rule, weights = model.weights, block.weights
        if rule and weights is not None and rule.kind != "count":
            variance += np.where(weights > 0, 1 / weights, np.nan)
            why = f"it needs a positive value of `{rule.value}` for this row"
        else:
            variance += 1
    return t_quantile(scale[1], level) * scale[0] * np.sqrt(
        variance
    ), f"There is no interval: {why}."


def _give_faults(reasons: Reasons, model: AnyModel, solution: Solution, block: Block) -> None:
    for own in model.inputs:
        missing = block.table.columns[own.name].is_missing()
        reasons.give(missing, "missing_input", f"`{own.name}` is missing.")
    for text in model.transforms:
        reasons.give(
            ~np.isfinite(block.values(text)), "invalid_input", f"`{text}` has no value here."
        )
    for text, levels in model.levels.items():
        unseen = (level_codes(text, model.levels, block) < 0) & (reasons.of_row == 0)
        column = block.table.columns[columns_in(expression(text), block.table)[0]]
        values, rows = column.read(), np.flatnonzero(unseen)
        for row in rows[np.unique(values[rows], return_index=True)[1][:NAMED_LEVELS]].tolist():
            label = str(column.cells(slice(row, row + 1))[0])
            remedy = suggestion(label, levels.labels[:200])
            message = f"`{text}` had no level for `{label:.80}` in training; {remedy}"
            reasons.give(unseen & (values == values[row]), "unseen_category", message)
        reasons.give(unseen, "unseen_category", f"`{text}` had no such level in training.")
    broken = model.undetermined_rows(solution, block)
    reasons.give(broken, "not_estimable", "The inputs break a dependency that held in training.")
