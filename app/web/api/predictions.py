"""Routes that use a run's model."""

import asyncio
from collections.abc import Iterator
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.services.predictions import (
    PredictionOptions,
    PredictionRequest,
    Predictions,
    predict_rows,
    predict_upload,
)
from app.services.uploads import new_upload
from app.tables.options import ReadOptions
from app.web.api.json_route import read_body
from app.web.api.receiving import is_multipart, receive_file
from app.web.dependencies import CurrentWorkspace, FileReaders

router = APIRouter()

FILE_SCHEMA = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
BODIES = {
    "application/json": {"schema": PredictionRequest.model_json_schema()},
    "multipart/form-data": {"schema": FILE_SCHEMA},
}


class PredictionQuery(PredictionOptions, ReadOptions):
    """The reading options apply to a file."""


@router.post(
    "/{run_id}/predict",
    response_model=Predictions,
    openapi_extra={"requestBody": {"required": True, "content": BODIES}},
)
async def predict(
    request: Request,
    workspace: CurrentWorkspace,
    readers: FileReaders,
    run_id: str,
    query: Annotated[PredictionQuery, Query()],
) -> Predictions | Response:
    """One prediction for each row, in order. A multipart `file` is answered as CSV."""
    if not is_multipart(request):
        defaults = query.model_dump(include=set(PredictionOptions.model_fields))
        body = await read_body(request, PredictionRequest, defaults)
        return await asyncio.to_thread(predict_rows, workspace, run_id, body)
    with new_upload(workspace) as upload:
        await receive_file(request, upload.original)
        path = await predict_upload(upload, readers, run_id, query, query.for_reading())
        answer = path.open("rb")  # stays readable once its folder is gone
    headers = {"Content-Disposition": 'attachment; filename="predictions.csv"'}
    return StreamingResponse(_chunks(answer), media_type="text/csv", headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")
