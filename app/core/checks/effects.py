"""Each input's effect: the model's value as it varies, with the others held at typical values."""

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Integers
from app.core.formula.grammar import expression
from app.core.formula.tree import names_in, quote
from app.core.inference import standardised_paths
from app.core.model import AnyModel, Input, LinearModel
from app.core.predict import predict
from app.core.table import Column, ColumnSummary, ColumnType, Table, category_column

CURVE_POINTS = 80
MOST_LEVELS = 60  # fewer than a curve has points


class Effect(BaseModel):
    """With a 95% confidence band. `x` has levels for a category, and days since 1970 for a date."""

    input: str
    type: ColumnType
    is_continuous: bool
    x: list[float] | list[str]
    value: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


def typical_row(model: AnyModel, table: Table, rows: Integers) -> Table:
    """One row: each category's commonest level among `rows`, and each number's median."""
    columns = {}
    for own in model.inputs:
        column = table.columns[own.name]
        values = column.read(rows)
        if model.is_category(own):
            distinct, counts = np.unique(values, return_counts=True)
            typical = distinct[[counts.argmax()]]
        else:
            typical = np.median(values)[None]
        summary = ColumnSummary(name=own.name, type=own.type)
        columns[own.name] = Column(
            summary, typical, column.levels.copy if own.type == "category" else list
        )
    return Table(1, columns)


def by_importance(model: AnyModel, position: int) -> list[Input]:
    """The inputs, roughly by how much of the fit each carries."""
    shares = dict.fromkeys((own.name for own in model.inputs), 0.0)
    if isinstance(model, LinearModel):
        sizes = np.square(
            standardised_paths(model)[:, position] / model.final.frames[model.target].scale
        )
        for feature, size in zip(model.features, sizes, strict=True):
            texts = [*(own.variable.text for own in feature.powers), *dict(feature.cell)]
            for name in {name for text in texts for name in names_in(expression(text))}:
                shares[name] = shares.get(name, 0) + size
    return sorted(model.inputs, key=lambda own: -shares[own.name])


def effect(model: AnyModel, position: int, own: Input, typical: Table, seen: Column) -> Effect:
    """`seen` has some of the input's own values."""
    levels, summary = model.levels.get(quote(own.name)), ColumnSummary(name=own.name, type=own.type)
    x: list[float] | list[str]
    if own.type == "category":
        x = (levels.labels if levels else sorted(set(map(str, seen.cells(slice(None))))))[
            :MOST_LEVELS
        ]
        varied = category_column(own.name, list(x))
    else:
        grid: Floats = np.linspace(own.low or 0, own.high or 0, CURVE_POINTS)
        if levels and levels.values:
            grid = np.array(levels.values[:MOST_LEVELS])
        elif len(distinct := np.unique(seen.values)) <= 2:
            grid = distinct
        x, varied = grid.tolist(), Column(summary, grid)
    found = predict(model, position, typical.repeated(len(x), varied), {}, 0.95, "confidence")
    numbers = {name: getattr(found, name).tolist() for name in ("value", "lower", "upper")}
    return Effect(
        input=own.name, type=own.type, is_continuous=len(x) == CURVE_POINTS, x=x, **numbers
    )
