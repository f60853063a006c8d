"""Read unknowns off a run's curve, and see how well it gives back its own standards."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.core.arrays import finite
from app.core.invert import Inverter, curve_inputs, unknown_input
from app.core.model import AnyModel, Input
from app.core.notes import Note
from app.core.predict import Status, predict
from app.core.sample import Block
from app.core.table import Column, ColumnSummary, Table, level_label
from app.errors import ConflictError, SpecError, suggestion
from app.services.models import OpenCandidate
from app.services.plots import open_rows
from app.services.predictions import PredictionOptions, Predictions
from app.services.runs import get_header
from app.services.workspace import Workspace
from app.tables.new_rows import read_cells, read_new_rows

MOST_VALUES = 100_000
MOST_CURVES = 100


class InversionRequest(PredictionOptions):
    values: list[Any] = Field(max_length=MOST_VALUES)
    given: dict[str, Any] = Field({}, description="The model's other inputs, and a weight's.")
    replicates: int = Field(1, ge=1, le=10**6, description="How many readings each value averages.")


class Standard(BaseModel):
    """`recovery` is `found` as a percentage of `nominal`."""

    row: int
    curve: str | None
    nominal: float
    response: float
    found: float | None
    recovery: float | None
    status: Status


class Recovery(BaseModel):
    input: str
    standards: list[Standard]
    notes: list[Note]


def invert_values(opened: OpenCandidate, request: InversionRequest) -> Predictions:
    model = opened.require_model()
    known = [own.name for own in [*model.inputs, *model.weight_inputs]]
    for name in request.given.keys() - set(known):
        raise SpecError("given", f"the model has no input `{name}`; {suggestion(name, known)}")
    unknown = unknown_input(model, set(request.given))
    given, faulty = read_new_rows([request.given], model)
    values, unreadable = read_cells(request.values, Input(name="", type="number"), model)
    inverter = Inverter(
        model, opened.position, unknown, given, request.level, request.interval, request.replicates
    )
    found = inverter.invert(values.read()).rows()
    for row in np.flatnonzero(unreadable):
        found[row].status, found[row].message = "invalid_input", "The value is not a number."

    # A fault in what is given shows at every point of the curve, so two of them tell.
    ends = Column(given.columns[unknown.name].summary, np.array([unknown.low, unknown.high]))
    faulty = {name: np.repeat(own, 2) for name, own in faulty.items()}
    tried = predict(model, opened.position, given.repeated(2, ends), faulty, 0.95, "confidence")
    if request.given and np.isnan(tried.value).all():
        found = tried.rows()[:1] * len(found)
    return Predictions(run=opened.run_id, candidate=opened.index, predictions=found)


def calibrated_input(model: AnyModel) -> Input | None:
    """The one numeric input, if the others are categories: then each level has one curve."""
    numbers = curve_inputs(model)
    return numbers[0] if len(numbers) == 1 else None


def recovery(workspace: Workspace, opened: OpenCandidate) -> Recovery:
    model = opened.require_model()
    if (unknown := calibrated_input(model)) is None:
        raise ConflictError("Only a model with one numeric input can be read backwards.")
    if (shown := open_rows(workspace, get_header(workspace, opened.run_id), model)) is None:
        raise ConflictError("The run's dataset has been deleted, so it has no standards.")
    table, rows = shown.table, np.sort(shown.numbers)
    others = [table.columns[own.name] for own in model.inputs if own is not unknown]
    keys = np.array([np.zeros(len(rows)), *(own.read(rows) for own in others)])
    curves = np.unique(keys, axis=1, return_inverse=True)[1]
    standards = []
    for number in range(min(int(curves.max()) + 1, MOST_CURVES)):
        standards += _standards(opened, unknown, others, Block(table, rows[curves == number], 0))
    notes, n_rows = [], shown.n_train + shown.n_test
    if len(standards) < n_rows:
        message = f"This lists a sample of {len(standards):,} of the {n_rows:,} rows."
        notes.append(Note(code="sampled", message=message))
    return Recovery(input=unknown.name, standards=standards, notes=notes)


def _standards(
    opened: OpenCandidate, unknown: Input, others: list[Column], block: Block
) -> list[Standard]:
    """Those of one curve, in rising order."""
    model, first = opened.require_model(), block.row_numbers[:1]
    columns = {own.name: own.blank(1) for own in model.weight_inputs}
    for own in others:
        summary = ColumnSummary(name=own.summary.name, type=own.type)
        columns[summary.name] = Column(summary, own.read(first), own.load_levels)
    label = ", ".join(level_label(own.cells(first)[0] or 0) for own in others) or None
    nominal = block.table.columns[unknown.name].read(block.rows)
    response = block.values(model.transform.response)
    inverter = Inverter(model, opened.position, unknown, Table(1, columns))
    found = inverter.invert(response, with_intervals=False).rows()
    return [
        Standard(
            row=block.row_numbers[i] + 1,
            curve=label,
            nominal=nominal[i],
            response=response[i],
            found=found[i].value,
            recovery=finite(100 * own / nominal[i])
            if (own := found[i].value) is not None and nominal[i]
            else None,
            status=found[i].status,
        )
        for i in np.argsort(nominal, kind="stable")
    ]
