"""The points and curves that pages draw."""

from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.checks.effects import by_importance, typical_row
from app.core.formula.expressions import evaluate
from app.core.formula.grammar import expression
from app.core.formula.tree import quote
from app.core.model import AnyModel, EquationModel
from app.core.predict import curve
from app.core.results import ShownRows
from app.core.spec import DatasetHoldout
from app.core.table import Column, ColumnType, Table, category_column, level_label
from app.errors import NotFoundError
from app.services.datasets import Dataset, get_dataset, table_of
from app.services.runs import RunHeader
from app.services.workspace import Workspace
from app.store import records
from app.store.schema import RunRecord

SCATTER_ROWS = 4_000
CURVE_POINTS = 240
MOST_COLOURS = 8


@dataclass
class Curve:
    colour: str
    x: Floats
    y: Floats


@dataclass
class Scatter:
    """On a category axis, `x` indexes `x_levels`. `colours` has each point's level, or ""."""

    x_name: str
    x_type: ColumnType
    x_levels: list[str]
    y_name: str
    x: Floats
    y: Floats
    rows: Integers
    is_test: list[bool]
    n_rows: int
    colour_name: str | None
    colours: list[str]
    curves: list[Curve] = field(default_factory=list)
    fitted: Floats = field(default_factory=lambda: np.zeros(0))  # of the first rows, for residuals
    held_constant: list[str] = field(default_factory=list)
    dilutions: list[float] = field(default_factory=list)  # the values of x, if it is a series

    @property
    def legend(self) -> list[str]:
        """The commonest levels, which get a colour each, in sorted order."""
        levels, counts = np.unique(np.array(self.colours, dtype=object), return_counts=True)
        return sorted(levels[np.argsort(-counts, kind="stable")[:MOST_COLOURS]])


def dataset_scatter(
    workspace: Workspace, dataset: Dataset, x: str, y: str, colour: str | None
) -> Scatter:
    table = table_of(workspace, dataset)
    size = min(table.n_rows, SCATTER_ROWS)
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, size, replace=False))
    rows = rows[~(table.column(x, "x").is_missing(rows) | table.column(y, "y").is_missing(rows))]
    return _scatter(table, rows, [False] * len(rows), table.n_rows, x, quote(y), colour)


@dataclass
class RunRows:
    """The rows that a run's charts draw, training rows first."""

    table: Table
    numbers: Integers
    is_test: Mask
    n_train: int
    n_test: int


def open_rows(workspace: Workspace, run: RunHeader, model: AnyModel) -> RunRows | None:
    """None if the run's dataset is gone."""
    try:
        table = table_of(workspace, get_dataset(workspace, run.spec.dataset))
        if isinstance(run.spec.test, DatasetHoldout):
            test = table_of(workspace, get_dataset(workspace, run.spec.test.dataset))
            table = table.with_test_rows(
                test, [own.name for own in model.inputs] + model.target_columns
            )
    except NotFoundError:
        return None
    with workspace.database.session() as session:
        stored = records.find(session, RunRecord, run.id).shown_rows
    shown = ShownRows.model_validate_json(stored or "")
    numbers = np.array(shown.train + shown.test, dtype=np.intp)
    assert run.rows
    return RunRows(
        table, numbers, np.arange(len(numbers)) >= len(shown.train), run.rows.train, run.rows.test
    )


def fit_scatter(shown: RunRows, model: AnyModel, position: int, x: str | None) -> Scatter | None:
    """The scored fit over the run's points. None if it has no input."""
    if not (names := [own.name for own in model.inputs]):
        return None
    table, rows, is_test = shown.table, shown.numbers, shown.is_test.tolist()
    categories = [own.name for own in model.inputs if model.is_category(own)]
    if x not in names:
        x = min(by_importance(model, position), key=model.is_category).name
    colour = next((name for name in categories if name != x), None)
    n_rows = shown.n_train + shown.n_test
    scatter = _scatter(table, rows, is_test, n_rows, x, model.transform.response, colour)
    scatter.held_constant = [name for name in names if name not in (x, colour)]
    if isinstance(model, EquationModel) and x not in categories:
        scatter.dilutions = _dilutions(scatter.x)
    typical = typical_row(model, table, rows)
    for level in scatter.legend:
        own = np.array([label == level for label in scatter.colours])
        grid = np.unique(scatter.x[own])
        if scatter.dilutions:  # as many points between each two, however near they are
            steps = np.arange(len(grid))
            grid = np.interp(np.linspace(0, steps[-1], CURVE_POINTS), steps, grid)
        elif x not in categories:
            grid = np.linspace(grid[0], grid[-1], CURVE_POINTS)
        if colour:
            typical.columns[colour] = typical_row(model, table, rows[own]).columns[colour]
        varied = Column(table.columns[x].summary, grid)
        if scatter.x_levels:
            varied = category_column(x, [scatter.x_levels[int(i)] for i in grid])
        along = typical.repeated(len(grid), varied)
        values = curve(model, model.scored or model.final, position, along)
        scatter.curves.append(Curve(level, grid, values))
    return scatter


def _dilutions(x: Floats) -> list[float]:
    """The distinct values, if they are a few that grow by a factor each time, perhaps from 0."""
    values = np.unique(x)
    positive = values[values > 0]
    if not (5 <= len(positive) <= 16 and values[0] >= 0 and positive[-1] >= 50 * positive[0]):
        return []
    return values.tolist() if (positive[1:] / positive[:-1]).min() >= 1.3 else []


def _scatter(
    table: Table,
    rows: Integers,
    is_test: list[bool],
    n_rows: int,
    x: str,
    y: str,
    colour: str | None,
) -> Scatter:
    column = table.columns[x]
    values, levels = column.read(rows), []
    if column.type == "category":
        codes, values = np.unique(values, return_inverse=True)
        levels = [column.levels[code] for code in codes]
    cells = table.column(colour, "colour").cells(rows) if colour else [""] * len(rows)
    return Scatter(
        x_name=x,
        x_type=column.type,
        x_levels=levels,
        y_name=y.strip("`") if y.strip("`") in table.columns else y,
        x=values.astype(float),
        y=evaluate(expression(y), table, rows),
        rows=rows + 1,
        is_test=is_test,
        n_rows=n_rows,
        colour_name=colour,
        colours=["(missing)" if cell is None else level_label(cell) for cell in cells],
    )
