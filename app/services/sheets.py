"""A run's tables as CSV files."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from app.core import inference
from app.core.results import PartName, Score
from app.services.calibration import recovery
from app.services.checking import diagnose, learning_curve
from app.services.helpers import Helpers
from app.services.jobs import CheckJob
from app.services.models import open_candidate
from app.services.runs import Run, get_run
from app.services.workspace import Workspace
from app.tables.safe_csv import write_csv

SheetName = Literal[
    "candidates", "coefficients", "rows", "categories", "learning_curve", "recovery"
]
PARTS: tuple[PartName, ...] = "train", "cv", "test"
Records = Sequence[dict[str, Any]]


async def write_sheet(
    workspace: Workspace,
    helpers: Helpers,
    run_id: str,
    index: int | None,
    name: SheetName,
    to: Path,
) -> None:
    if name == "rows":
        await helpers.do(CheckJob(kind="rows", run_id=run_id, candidate=index, answer=to))
        return
    records: Records
    if name == "categories":
        found = (await diagnose(helpers, run_id, index, [])).categories
        records = [{"category": own.name, **dict(level)} for own in found for level in own.levels]
    elif name == "learning_curve":
        records = list(map(dict, (await learning_curve(helpers, run_id, index)).points))
    else:
        records = await asyncio.to_thread(_stored_records, workspace, run_id, index, name)
    with to.open("wb") as file:
        if records:
            write_csv(pl.DataFrame(records, infer_schema_length=None), file)


def _stored_records(workspace: Workspace, run_id: str, index: int | None, name: str) -> Records:
    if name == "candidates":
        return _candidates(get_run(workspace, run_id))
    opened = open_candidate(workspace, run_id, index)
    if name == "recovery":
        return list(map(dict, recovery(workspace, opened).standards))
    return list(map(dict, inference.coefficients(opened.require_model(), opened.position)))


def _candidates(run: Run) -> Records:
    settings = dict.fromkeys(name for own in run.candidates for name in own.settings)
    return [
        {"candidate": index, "selected": index == run.selected, "formula": own.formula}
        | {f"setting_{name}": own.settings.get(name) for name in settings}
        | {"n_parameters": own.n_parameters, "diagnosis": own.diagnosis}
        | {
            f"{part}_{field}": getattr(own.score(part), field, None)
            for part in PARTS
            for field in Score.model_fields
        }
        for index, own in enumerate(run.candidates)
    ]
