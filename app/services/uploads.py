"""Turn an uploaded file into a stored dataset."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.errors import TooLargeError
from app.services.datasets import COLUMNS, NOTES, Dataset, describe
from app.services.workspace import Workspace
from app.store.schema import DatasetRecord, new_id
from app.tables.columns import typed_column
from app.tables.reading import read_grid
from app.tables.storage import write_table


@dataclass
class Upload:
    """The caller writes the file to `original`, which is kept, and then calls `store`."""

    workspace: Workspace
    id: str
    stored: bool = False

    @property
    def original(self) -> Path:
        return self.workspace.dataset_folder(self.id) / "original"

    def store(self, name: str) -> Dataset:
        grid, notes = read_grid(self.original)
        if len(grid) > (limit := self.workspace.settings.max_columns):
            raise TooLargeError(f"The table has {len(grid):,} columns; the limit is {limit:,}.")
        columns = (typed_column(header, cells) for header, cells in grid.items())
        n_rows, summaries = write_table(self.original.parent, columns)
        record = DatasetRecord(
            id=self.id,
            created_at=time.time(),
            name=name,
            n_rows=n_rows,
            columns=COLUMNS.dump_json(summaries).decode(),
            notes=NOTES.dump_json(notes).decode(),
        )
        with self.workspace.database.session() as session:
            session.add(record)
        self.stored = True
        return describe(record)


@contextmanager
def new_upload(workspace: Workspace) -> Iterator[Upload]:
    """An upload that does not end as a dataset leaves nothing behind."""
    upload = Upload(workspace, new_id())
    upload.original.parent.mkdir()
    try:
        yield upload
    finally:
        if not upload.stored:
            shutil.rmtree(upload.original.parent, ignore_errors=True)
