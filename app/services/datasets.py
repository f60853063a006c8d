"""Find, read and delete stored datasets."""

import json
import shutil
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter

from app.core.table import ColumnSummary, Table
from app.services.workspace import Listing, Workspace
from app.store import records
from app.store.schema import DatasetRecord
from app.tables.options import ReadingNote
from app.tables.storage import open_table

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
        return describe(records.find(session, DatasetRecord, dataset_id))


def list_datasets(workspace: Workspace, limit: int, cursor: str | None = None) -> Listing[Dataset]:
    with workspace.database.session() as session:
        found, following = records.newest(session, DatasetRecord, limit, cursor)
    return Listing[Dataset](items=[describe(record) for record in found], next=following)


def delete_dataset(workspace: Workspace, dataset_id: str) -> None:
    """Its runs stay, and their models still predict."""
    with workspace.database.session() as session:
        records.remove(session, DatasetRecord, dataset_id)
    shutil.rmtree(workspace.dataset_folder(dataset_id), ignore_errors=True)


def table_of(workspace: Workspace, dataset: Dataset) -> Table:
    return open_table(workspace.dataset_folder(dataset.id), dataset.n_rows, dataset.columns)


def get_rows(workspace: Workspace, dataset: Dataset, offset: int, limit: int) -> Listing[Row]:
    table, rows = table_of(workspace, dataset), slice(offset, offset + limit)
    cells = zip(*(column.cells(rows) for column in table.columns.values()), strict=True)
    items = [dict(zip(table.columns, row, strict=True)) for row in cells]
    return Listing[Row](items=items, next=str(rows.stop) if rows.stop < table.n_rows else None)
