"""Store a table that is already on this machine. Only the command line can do this."""

import os
from pathlib import Path

from app.services.datasets import Dataset
from app.services.uploads import new_upload
from app.services.workspace import Workspace
from app.tables.options import ReadOptions
from app.tables.reading import store_table


def import_table(
    workspace: Workspace, path: Path, name: str | None, options: ReadOptions
) -> Dataset:
    """The file is read where it lies. No copy is kept, and no link, so the API cannot reach it."""
    workspace.check_has_files()
    workspace.check_has_records()
    with new_upload(workspace) as upload:
        table = store_table(path, options, workspace.settings.max_columns, upload.original.parent)
        name = os.fsencode(name or path.name).decode(errors="replace")  # it need not be UTF-8
        return upload.register(table, name, options)
