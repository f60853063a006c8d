"""The tab that predicts with a candidate, reads it backwards, names it and exports it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import Request

from app.core.export.excel import usual_cells
from app.core.export.formats import FORMATS
from app.core.formula.tree import quote
from app.core.model import AnyModel, Input
from app.core.table import date_label
from app.core.verdict import number
from app.errors import ConflictError
from app.services.calibration import calibrated_input, recovery
from app.services.models import OpenCandidate
from app.services.names import list_names
from app.services.workspace import Workspace
from app.web.commands import curl

MOST_STANDARDS = 200  # more rows are observations, and not standards


@dataclass
class Box:
    """One field of a form. `example` is a value that the model takes."""

    name: str
    levels: list[str]
    hint: str
    example: str | float


def use_tab(request: Request, workspace: Workspace, opened: OpenCandidate) -> dict[str, Any]:
    if (model := opened.model) is None:
        return {"boxes": None}
    boxes = {own.name: _box(model, own) for own in model.inputs}
    example = {"rows": [{name: box.example for name, box in list(boxes.items())[:30]}]}
    for own in model.weight_inputs:
        if own.name not in {*boxes, *model.target_columns}:
            boxes[own.name] = Box(own.name, [], "for the interval", "")
    unknown, standards = calibrated_input(model), None
    if unknown and model.n <= MOST_STANDARDS:
        with suppress(ConflictError):  # the dataset is gone
            standards = recovery(workspace, opened)
    names = list_names(workspace, opened.run_id).items
    return {
        "boxes": list(boxes.values()),
        "response": model.transform.response.replace("`", ""),
        "is_transformed": bool(model.transform.steps),
        "unknown": unknown,
        "standards": standards,
        "formats": FORMATS,
        "cells": list(zip(boxes, usual_cells(model), strict=False)),
        "has_dates": any(own.type == "date" for own in model.inputs),
        "names": [
            (own, curl(request, f"/api/models/{own.name}/predict", example))
            for own in names
            if own.candidate == opened.index
        ],
    }


def _box(model: AnyModel, own: Input) -> Box:
    if levels := model.levels.get(quote(own.name)):
        return Box(own.name, levels.labels, "", levels.labels[0])
    if own.low is None or own.high is None:
        return Box(own.name, [], "text", next(iter(own.compared_with), "text"))
    if own.type == "date":
        return Box(
            own.name, [], f"{date_label(own.low)} to {date_label(own.high)}", date_label(own.high)
        )
    middle = float(f"{own.low / 2 + own.high / 2:.4g}")
    return Box(own.name, [], f"{number(own.low)} to {number(own.high)}", middle)
