"""The points and curves that pages draw."""

from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.formula.expressions import evaluate
from app.core.formula.grammar import expression
from app.core.formula.tree import names_in, quote
from app.core.inference import standardised_paths
from app.core.model import AnyModel, LinearModel
from app.core.predict import curve
from app.core.results import ShownRows
from app.core.spec import DatasetHoldout
from app.core.table import Column, ColumnSummary, ColumnType, Table, category_column, level_label
from app.errors import NotFoundError
from app.services.datasets import Dataset, get_dataset, table_of
from app.services.runs import Run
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


def open_rows(workspace: Workspace, run: Run, model: AnyModel) -> RunRows | None:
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
    categories = [
        own.name
        for own in model.inputs
        if own.type == "category" or quote(own.name) in model.levels
    ]
    if x not in names:
        x = max(names, key=lambda name: (name not in categories, _effect(model, position, name)))
    colour = next((name for name in categories if name != x), None)
    n_rows = shown.n_train + shown.n_test
    scatter = _scatter(table, rows, is_test, n_rows, x, model.transform.response, colour)
    scatter.held_constant = [name for name in names if name not in (x, colour)]
    for level in scatter.legend:
        own = np.array([label == level for label in scatter.colours])
        grid = np.unique(scatter.x[own])
        if x not in categories:
            grid = np.linspace(grid[0], grid[-1], CURVE_POINTS)
        columns = {
            n: _typical(
                table.columns[n], rows[own] if n == colour else rows, len(grid), n in categories
            )
            for n in names
        }
        if scatter.x_levels:
            columns[x] = category_column(x, [scatter.x_levels[int(i)] for i in grid])
        else:
            columns[x] = Column(table.columns[x].summary, grid)
        values = curve(model, model.scored or model.final, position, Table(len(grid), columns))
        scatter.curves.append(Curve(level, grid, values))
    return scatter


def _effect(model: AnyModel, position: int, name: str) -> float:
    """Roughly how much of the fit an input carries."""
    if not isinstance(model, LinearModel):
        return 0.0
    sizes = np.abs(standardised_paths(model)[:, position])
    users = (
        any(name in names_in(expression(p.variable.text)) for p in f.powers) for f in model.features
    )
    return float(sizes[list(users)].sum())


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


def _typical(column: Column, rows: Integers, size: int, is_category: bool) -> Column:
    """A constant column: the commonest level among `rows`, or their median."""
    values = column.read(rows)
    if is_category:
        distinct, counts = np.unique(values, return_counts=True)
        typical = distinct[counts.argmax()]
    else:
        typical = np.median(values)
    summary = ColumnSummary(name=column.summary.name, type=column.type)
    return Column(summary, np.full(size, typical), lambda: column.levels)
