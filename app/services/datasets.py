"""Find, read and delete stored datasets."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from app.core.notes import counted
from app.core.table import ColumnSummary, Table
from app.errors import ConflictError, NotFoundError
from app.services.workspace import Listing, Workspace
from app.store import records
from app.store.schema import DatasetRecord
from app.tables.options import ReadingNote
from app.tables.storage import force_to_disk, open_table

COLUMNS = TypeAdapter(list[ColumnSummary])
NOTES = TypeAdapter(list[ReadingNote])

Row = dict[str, float | str | None]


class Dataset(BaseModel):
    id: str
    name: str
    created_at: datetime
    n_rows: int
    columns: list[ColumnSummary]
    notes: list[ReadingNote]
    options: dict[str, Any]  # those that were given for reading it


def describe(record: DatasetRecord) -> Dataset:
    return Dataset(
        id=record.id,
        name=record.name,
        created_at=datetime.fromtimestamp(record.created_at, UTC),
        n_rows=record.n_rows,
        columns=COLUMNS.validate_json(record.columns),
        notes=NOTES.validate_json(record.notes),
        options=json.loads(record.options),
    )


def get_dataset(workspace: Workspace, dataset_id: str) -> Dataset:
    with workspace.database.session() as session:
        return describe(records.read(session, DatasetRecord, dataset_id))


def list_datasets(workspace: Workspace, limit: int, cursor: str | None = None) -> Listing[Dataset]:
    with workspace.database.session() as session:
        found, following = records.newest(session, DatasetRecord, limit, cursor)
    return Listing[Dataset](items=[describe(record) for record in found], next=following)


def adopt(workspace: Workspace, folder: Path, record: DatasetRecord) -> None:
    """Make a folder of finished files a dataset. Once this returns, a crash cannot lose it."""
    destination = workspace.dataset_folder(record.id)
    for path in *folder.iterdir(), folder:
        force_to_disk(path)
    with workspace.changing(record.id):
        folder.rename(destination)
        force_to_disk(destination.parent)
        with workspace.database.session() as session:
            session.add(record)


def count_runs(workspace: Workspace, dataset_id: str) -> int:
    with workspace.database.session() as session:
        return records.count_runs_using(session, dataset_id)


def delete_dataset(workspace: Workspace, dataset_id: str, force: bool = False) -> None:
    """One that has runs needs `force`. They stay, and their models still predict."""
    count = count_runs(workspace, get_dataset(workspace, dataset_id).id)
    if count and not force:
        raise ConflictError(
            f"The dataset has {counted(count, 'run')}, which will still predict, but cannot then "
            "be checked or rerun. To delete it all the same, add `?force=true`.",
            runs=count,
        )
    # First, so that there is room for the rest even on a full disk.
    (workspace.dataset_folder(dataset_id) / "original").unlink(missing_ok=True)
    with workspace.changing(dataset_id), workspace.database.session() as session:
        records.remove(session, DatasetRecord, dataset_id)


def table_of(workspace: Workspace, dataset: Dataset) -> Table:
    try:
        return open_table(workspace.dataset_folder(dataset.id), dataset.n_rows, dataset.columns)
    except FileNotFoundError:
        message = "it has just been deleted, or this process has another data directory"
        raise NotFoundError(f"The files of dataset {dataset.id} are missing: {message}.") from None


def get_rows(workspace: Workspace, dataset: Dataset, offset: int, limit: int) -> Listing[Row]:
    table, rows = table_of(workspace, dataset), slice(offset, offset + limit)
    cells = zip(*(column.cells(rows) for column in table.columns.values()), strict=True)
    items = [dict(zip(table.columns, row, strict=True)) for row in cells]
    return Listing[Row](items=items, next=str(rows.stop) if rows.stop < table.n_rows else None)
