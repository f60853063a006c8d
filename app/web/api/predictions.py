"""Routes that use a model: a run's candidate, or one with a name."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.core.export.formats import FORMATS, ExportOptions, export
from app.errors import SpecError
from app.services.calibration import InversionRequest, invert_values
from app.services.helpers import Helpers
from app.services.models import OpenCandidate, open_candidate
from app.services.names import open_named
from app.services.predictions import (
    PredictionOptions,
    PredictionRequest,
    Predictions,
    predict_rows,
    predict_upload,
)
from app.services.uploads import new_upload
from app.services.workspace import Workspace
from app.tables.options import ReadOptions
from app.web.api.downloads import attachment, csv_download
from app.web.api.json_route import read_body, read_query
from app.web.api.receiving import is_multipart, receive_file
from app.web.dependencies import CurrentWorkspace, HelperPool

router = APIRouter(prefix="/api", tags=["using a model"])
Opener = Callable[[int | None], OpenCandidate]
FEW_ROWS = 8  # are predicted in less time than it takes to hand them to a thread


class PredictionQuery(PredictionOptions, ReadOptions):
    """The reading options apply to a file."""


class ExportQuery(ExportOptions):
    candidate: int | None = Field(None, ge=0)


def _taking(query: type[BaseModel], schemas: dict[str, Any]) -> dict[str, Any]:
    """Describes a route that reads its own query and body."""
    fields = query.model_json_schema()["properties"].items()
    content = {kind: {"schema": schema} for kind, schema in schemas.items()}
    described = {
        "parameters": [{"name": name, "in": "query", "schema": own} for name, own in fields],
        "requestBody": {"required": True, "content": content},
    }
    return {"response_model": Predictions, "openapi_extra": described}


FILE_SCHEMA = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
ROWS_OR_FILE = _taking(
    PredictionQuery,
    {"application/json": PredictionRequest.model_json_schema(), "multipart/form-data": FILE_SCHEMA},
)
VALUES = _taking(PredictionOptions, {"application/json": InversionRequest.model_json_schema()})


@router.post("/runs/{run_id}/predict", **ROWS_OR_FILE)
async def predict(
    request: Request, workspace: CurrentWorkspace, helpers: HelperPool, run_id: str
) -> Response:
    """One prediction for each row, in order. A multipart `file` is answered as CSV."""
    opener = partial(open_candidate, workspace, run_id)
    return await _predict(request, workspace, helpers, opener)


@router.post("/models/{name}/predict", **ROWS_OR_FILE)
async def predict_by_name(
    request: Request, workspace: CurrentWorkspace, helpers: HelperPool, name: str
) -> Response:
    return await _predict(request, workspace, helpers, partial(_named, workspace, name))


@router.post("/runs/{run_id}/invert", **VALUES)
async def invert(request: Request, workspace: CurrentWorkspace, run_id: str) -> Predictions:
    """The input that gives each value, and where the band crosses that value."""
    return await _invert(request, partial(open_candidate, workspace, run_id))


@router.post("/models/{name}/invert", **VALUES)
async def invert_by_name(request: Request, workspace: CurrentWorkspace, name: str) -> Predictions:
    return await _invert(request, partial(_named, workspace, name))


@router.get("/runs/{run_id}/export", response_class=Response)
def export_model(
    workspace: CurrentWorkspace, run_id: str, query: Annotated[ExportQuery, Query()]
) -> Response:
    opened, kind = open_candidate(workspace, run_id, query.candidate), FORMATS[query.format]
    text = export(opened.require_model(), opened.position, query)
    return Response(text, media_type=kind.media_type, headers=_source_of(opened))


def _named(workspace: Workspace, name: str, candidate: int | None) -> OpenCandidate:
    if candidate is not None:
        raise SpecError("candidate", "a name stands for one candidate; leave this out")
    return open_named(workspace, name)


def _source_of(opened: OpenCandidate) -> dict[str, str]:
    return {"Leastwise-Run": opened.run_id, "Leastwise-Candidate": str(opened.index)}


async def _predict(
    request: Request, workspace: Workspace, helpers: Helpers, opener: Opener
) -> Response:
    query = read_query(request, PredictionQuery)
    if not is_multipart(request):
        defaults = {name: getattr(query, name) for name in PredictionOptions.model_fields}
        body = await read_body(request, PredictionRequest, defaults)

        def answer() -> str:
            return predict_rows(opener(body.candidate), body).model_dump_json()

        text = answer() if len(body.rows) <= FEW_ROWS else await asyncio.to_thread(answer)
        return Response(text, media_type="application/json")
    opened = await asyncio.to_thread(opener, query.candidate)
    with new_upload(workspace) as upload:
        await receive_file(request, upload.original)
        path = await predict_upload(upload, helpers, opened, query, query.for_reading())
        return csv_download(path, attachment("predictions.csv") | _source_of(opened))


async def _invert(request: Request, opener: Opener) -> Predictions:
    query = read_query(request, PredictionOptions)
    body = await read_body(request, InversionRequest, dict(query))
    return await asyncio.to_thread(lambda: invert_values(opener(body.candidate), body))
