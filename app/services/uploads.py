"""Turn an uploaded file into a stored dataset."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.errors import AmbiguousTableError, LeastwiseError, TableError
from app.services.datasets import COLUMNS, NOTES, Dataset, adopt, describe
from app.services.helpers import Helpers
from app.services.jobs import StoreJob
from app.services.workspace import Workspace
from app.store.schema import DatasetRecord, new_id
from app.tables.options import ReadOptions, StoredTable


@dataclass
class Upload:
    """The caller writes the file to `original`. A `held` one waits there for an answer."""

    workspace: Workspace
    id: str
    held: bool = False

    @property
    def original(self) -> Path:
        return self.workspace.incoming / self.id / "original"

    def copy_from(self, source_id: str) -> None:
        """Take the kept file of a dataset, or of a held upload."""
        for folder in self.workspace.dataset_folder(source_id), self.workspace.incoming / source_id:
            if source_id.isalnum() and (folder / "original").exists():
                shutil.copyfile(folder / "original", self.original)
                return
        raise TableError(f"source: no file is kept under {source_id!r:.80}; upload it again.")

    async def store(
        self, helpers: Helpers, name: str, options: ReadOptions, hold: bool = False
    ) -> Dataset:
        max_columns = self.workspace.settings.max_columns
        try:
            answer = await helpers.do(
                StoreJob(path=self.original, options=options, max_columns=max_columns)
            )
        except LeastwiseError as fault:
            if hold and fault.code == AmbiguousTableError.code:
                self.held, fault.extra["source"] = True, self.id
            raise
        assert answer.table
        return await asyncio.to_thread(self.register, answer.table, name, options)

    def register(self, table: StoredTable, name: str, options: ReadOptions) -> Dataset:
        record = DatasetRecord(
            id=self.id,
            created_at=time.time(),
            name=name,
            n_rows=table.n_rows,
            columns=COLUMNS.dump_json(table.columns).decode(),
            notes=NOTES.dump_json(table.notes).decode(),
            options=options.model_dump_json(exclude_defaults=True),
        )
        adopt(self.workspace, self.original.parent, record)
        return describe(record)


@contextmanager
def new_upload(workspace: Workspace) -> Iterator[Upload]:
    """An upload that does not end as a dataset leaves nothing behind, unless it is held."""
    workspace.sweep_incoming()
    upload = Upload(workspace, new_id())
    upload.original.parent.mkdir()
    try:
        yield upload
    finally:
        for path in upload.original.parent.glob("*") if upload.held else []:
            if path != upload.original:
                path.unlink()
        if not upload.held:
            shutil.rmtree(upload.original.parent, ignore_errors=True)


def release(workspace: Workspace, source_id: str) -> None:
    """Discard a held upload, once its question has been answered."""
    if source_id.isalnum():
        shutil.rmtree(workspace.incoming / source_id, ignore_errors=True)
