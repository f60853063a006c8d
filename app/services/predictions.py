"""Predict with a candidate: rows of JSON, or a whole file."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from app.core.predict import Prediction, predict
from app.core.spec import Strict
from app.core.uncertainty import Interval
from app.services.helpers import Helpers
from app.services.jobs import PredictJob
from app.services.models import OpenCandidate
from app.services.uploads import Upload
from app.tables.new_rows import read_new_rows
from app.tables.options import ReadOptions

CELLS_AT_ONCE = 1 << 22


class PredictionOptions(Strict):
    candidate: int | None = Field(None, ge=0)
    level: float = Field(0.95, gt=0, lt=1)
    interval: Interval = "prediction"


class PredictionRequest(PredictionOptions):
    rows: list[dict[str, Any]]


class Predictions(BaseModel):
    run: str
    candidate: int
    predictions: list[Prediction]


def predict_rows(opened: OpenCandidate, request: PredictionRequest) -> Predictions:
    model, found = opened.require_model(), []
    size = CELLS_AT_ONCE // len(model.names) + 1
    for start in range(0, len(request.rows), size):
        table, unreadable = read_new_rows(request.rows[start : start + size], model)
        own = predict(model, opened.position, table, unreadable, request.level, request.interval)
        found += own.rows()
    return Predictions(run=opened.run_id, candidate=opened.index, predictions=found)


async def predict_upload(
    upload: Upload,
    helpers: Helpers,
    opened: OpenCandidate,
    options: PredictionOptions,
    reading: ReadOptions,
) -> Path:
    """Write the answer beside the uploaded file, and return its path."""
    job = PredictJob(
        path=upload.original,
        answer=upload.original.with_name("predictions.csv"),
        options=reading,
        max_columns=upload.workspace.settings.max_columns,
        model=opened.require_model(),
        position=opened.position,
        level=options.level,
        interval=options.interval,
    )
    await helpers.do(job)
    return job.answer
