"""Routes under /api/datasets."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.services import datasets, uploads
from app.services.datasets import Dataset, Row
from app.services.workspace import Listing
from app.tables.options import ReadOptions
from app.web.api.receiving import receive_file
from app.web.dependencies import CurrentWorkspace, HelperPool

router = APIRouter()


class UploadQuery(ReadOptions):
    name: str | None = Field(None, max_length=200)
    source: str | None = Field(None, description="Read a kept file again, in place of a body.")
    hold: bool = Field(False, description="Keep an ambiguous file for an hour, as a `source`.")


@router.post("", status_code=201)
async def create_dataset(
    request: Request,
    response: Response,
    workspace: CurrentWorkspace,
    helpers: HelperPool,
    query: Annotated[UploadQuery, Query()],
) -> Dataset:
    """Store a table, sent as the multipart field `file` or as the raw body."""
    with uploads.new_upload(workspace) as upload:
        file_name = None
        if query.source:
            await asyncio.to_thread(upload.copy_from, query.source)
        else:
            file_name = await receive_file(request, upload.original)
        name = query.name or file_name or "Untitled table"
        dataset = await upload.store(helpers, name, query.for_reading(), query.hold)
    if query.source:
        uploads.release(workspace, query.source)
    response.headers["Location"] = f"/api/datasets/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(
    workspace: CurrentWorkspace,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
) -> Listing[Dataset]:
    return datasets.list_datasets(workspace, limit, cursor)


@router.get("/{dataset_id}")
def get_dataset(workspace: CurrentWorkspace, dataset_id: str) -> Dataset:
    return datasets.get_dataset(workspace, dataset_id)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(workspace: CurrentWorkspace, dataset_id: str, force: bool = False) -> None:
    """409 if it has runs, unless `force` is set. Their models still predict."""
    datasets.delete_dataset(workspace, dataset_id, force)


@router.get("/{dataset_id}/rows")
def get_rows(
    workspace: CurrentWorkspace,
    dataset_id: str,
    offset: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Listing[Row]:
    """`next` is the offset of the following page."""
    return datasets.get_rows(workspace, datasets.get_dataset(workspace, dataset_id), offset, limit)
