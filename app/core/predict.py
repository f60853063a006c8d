"""Predictions from a stored model: a value and a status for each row."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Mask, finite
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.inference import error_scale, t_quantile
from app.core.model import LinearModel, Solution, breaks_dependency
from app.core.sample import Block
from app.core.table import Table
from app.errors import suggestion

Status = Literal[
    "ok", "extrapolation", "unseen_category", "missing_input", "invalid_input", "not_estimable"
]
Interval = Literal["prediction", "confidence"]
Fault = tuple[Status, str]


class Prediction(BaseModel):
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    status: Status = "ok"
    message: str | None = None


def curve(model: LinearModel, solution: Solution, position: int, table: Table) -> Floats:
    """Values alone, NaN where there is none."""
    block = Block(table, slice(None), table.n_rows)
    values = model.transform.back_transform(_fitted(model, solution, position, block))
    values[list(_faults(model, solution, block))] = np.nan
    return values


def predict(
    model: LinearModel,
    position: int,
    table: Table,
    unreadable: dict[int, Fault],
    level: float,
    interval: Interval,
) -> list[Prediction]:
    """`table` has the model's inputs. `unreadable` has the rows whose cells could not be read."""
    block = Block(table, slice(None), table.n_rows, model.weights)
    fitted = _fitted(model, model.final, position, block)
    margin = _margin(model, position, block, level, interval)
    with np.errstate(all="ignore"):
        values = model.transform.back_transform(fitted)
        ends = np.sort(
            [model.transform.back_transform(fitted + s * margin) for s in (-1, 1)], axis=0
        )
    faults = _faults(model, model.final, block) | unreadable
    outside = _outside_range(model, table)
    predictions = []
    for row, (value, lower, upper) in enumerate(zip(values, *ends, strict=True)):
        if row not in faults and not np.isfinite(value):
            faults[row] = "invalid_input", "The model has no finite value for these inputs."
        if row in faults:
            predictions.append(Prediction(status=faults[row][0], message=faults[row][1]))
            continue
        if not lower <= value <= upper:  # the band crosses a pole of the back-transform
            lower = upper = np.nan
        prediction = Prediction(value=value, lower=finite(lower), upper=finite(upper))
        if row in outside:
            prediction.status, prediction.message = "extrapolation", outside[row]
        predictions.append(prediction)
    return predictions


def _fitted(model: LinearModel, solution: Solution, position: int, block: Block) -> Floats:
    # Adding term by term, unlike BLAS, gives a row the same last digit alone and in any batch.
    total = np.zeros(block.size)
    matrix = model.basis(solution).matrix(block)
    with np.errstate(all="ignore"):
        for coefficient, values in zip(solution.coefficients[:, position], matrix, strict=True):
            total += coefficient * values
    return total


def _margin(
    model: LinearModel, position: int, block: Block, level: float, interval: Interval
) -> Floats:
    """Half the width of the t interval, on the fitted scale. NaN where there is none."""
    scale, inverse_factor = error_scale(model, position), model.final.inverse_factor
    if scale is None or inverse_factor is None:
        return np.full(block.size, np.nan)
    with np.errstate(all="ignore"):
        variance = ((inverse_factor.T @ model.basis(model.final).matrix(block)) ** 2).sum(axis=0)
        if interval == "prediction":
            counts = model.weights is not None and model.weights.kind == "count"
            weights = 1.0 if counts or block.weights is None else block.weights
            variance += np.where(weights > 0, np.divide(1, weights), np.nan)
        margin: Floats = t_quantile(scale[1], level) * scale[0] * np.sqrt(variance)
    return margin


def _faults(model: LinearModel, solution: Solution, block: Block) -> dict[int, Fault]:
    """The first reason, for each row that has one, why it cannot be predicted."""
    faults: dict[int, Fault] = {}
    basis = model.basis(solution)

    def mark(rows: Mask, status: Status, message: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            faults.setdefault(row, (status, message))

    for own in model.inputs:
        missing = block.table.columns[own.name].is_missing()
        mark(missing, "missing_input", f"`{own.name}` is missing.")
    for text in {power.variable.text: None for f in model.features for power in f.powers}:
        mark(~np.isfinite(block.values(text)), "invalid_input", f"`{text}` has no value here.")
    for text, levels in model.levels.items():
        column = block.table.columns[columns_in(expression(text), block.table)[0]]
        remedies: dict[str, str] = {}
        for row in np.flatnonzero(basis.codes(text, block) < 0).tolist():
            value = str(column.cells(slice(row, row + 1))[0])
            if value not in remedies:
                remedies[value] = suggestion(value, levels.labels[:200])
            message = f"`{text}` had no level for `{value}` in training; {remedies[value]}"
            faults.setdefault(row, ("unseen_category", message))
    with np.errstate(all="ignore"):
        broken = breaks_dependency(basis.matrix(block), solution.null_space / solution.slack)
    mark(broken, "not_estimable", "The inputs break a dependency that held in every training row.")
    return faults


def _outside_range(model: LinearModel, table: Table) -> dict[int, str]:
    outside: dict[int, str] = {}
    for own in model.inputs:
        if own.low is not None and own.high is not None:
            values = table.columns[own.name].read()
            for row in np.flatnonzero((values < own.low) | (values > own.high)).tolist():
                outside.setdefault(row, f"`{own.name}` is outside the range that was fitted.")
    return outside
