"""Routes under /api/datasets."""

import asyncio
import shutil
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.datastructures import UploadFile

from app.errors import TableError
from app.services import datasets
from app.services.datasets import Dataset, Row
from app.services.uploads import new_upload
from app.services.workspace import Listing
from app.web.dependencies import CurrentWorkspace

router = APIRouter()


@router.post("", status_code=201)
async def create_dataset(
    request: Request,
    response: Response,
    workspace: CurrentWorkspace,
    name: Annotated[str | None, Query(max_length=200)] = None,
) -> Dataset:
    """Store a table, sent as the multipart field `file` or as the raw body."""
    with new_upload(workspace) as upload:
        file_name = await _receive(request, upload.original)
        dataset = await asyncio.to_thread(upload.store, name or file_name or "Untitled table")
    response.headers["Location"] = f"/api/datasets/{dataset.id}"
    return dataset


async def _receive(request: Request, path: Path) -> str | None:
    """Write the file to `path`, and return its name if it came with one."""
    with path.open("wb") as target:
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            async for chunk in request.stream():
                target.write(chunk)
            return None
        async with request.form(max_files=1) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise TableError("Send the table as a file in the multipart field `file`.")
            await asyncio.to_thread(shutil.copyfileobj, file.file, target, 1 << 20)
            return file.filename and file.filename[:200]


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
def delete_dataset(workspace: CurrentWorkspace, dataset_id: str) -> None:
    datasets.delete_dataset(workspace, dataset_id)


@router.get("/{dataset_id}/rows")
def get_rows(
    workspace: CurrentWorkspace,
    dataset_id: str,
    offset: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Listing[Row]:
    """`next` is the offset of the following page."""
    return datasets.get_rows(workspace, datasets.get_dataset(workspace, dataset_id), offset, limit)
