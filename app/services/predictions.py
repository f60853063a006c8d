"""Predict with a run's candidate: rows of JSON, or a whole file."""

import asyncio
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from app.core.model import AnyModel
from app.core.predict import Prediction, predict
from app.core.spec import Strict
from app.core.uncertainty import Interval
from app.errors import ConflictError
from app.services.models import OpenCandidate, open_candidate
from app.services.readers import PredictJob, Readers
from app.services.uploads import Upload
from app.services.workspace import Workspace
from app.tables.new_rows import read_new_rows
from app.tables.options import ReadOptions


class PredictionOptions(Strict):
    candidate: int | None = Field(None, ge=0)
    level: float = Field(0.95, gt=0, lt=1)
    interval: Interval = "prediction"


class PredictionRequest(PredictionOptions):
    rows: list[dict[str, Any]]


class Predictions(BaseModel):
    candidate: int
    predictions: list[Prediction]


def predict_rows(workspace: Workspace, run_id: str, request: PredictionRequest) -> Predictions:
    opened = open_candidate(workspace, run_id, request.candidate)
    model = _model_of(opened)
    table, unreadable = read_new_rows(request.rows, model)
    found = predict(model, opened.position, table, unreadable, request.level, request.interval)
    return Predictions(candidate=opened.index, predictions=found.rows())


async def predict_upload(
    upload: Upload, readers: Readers, run_id: str, options: PredictionOptions, reading: ReadOptions
) -> Path:
    """Write the answer beside the uploaded file, and return its path."""
    opened = await asyncio.to_thread(open_candidate, upload.workspace, run_id, options.candidate)
    job = PredictJob(
        path=upload.original,
        answer=upload.original.with_name("predictions.csv"),
        options=reading,
        max_columns=upload.workspace.settings.max_columns,
        model=_model_of(opened),
        position=opened.position,
        level=options.level,
        interval=options.interval,
    )
    await readers.do(job)
    return job.answer


def _model_of(opened: OpenCandidate) -> AnyModel:
    if opened.model is None:
        reasons = " ".join(note.message for note in opened.candidate.notes)
        raise ConflictError(f"Candidate {opened.index} has no model. {reasons}")
    return opened.model
