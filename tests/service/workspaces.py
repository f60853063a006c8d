"""Workspaces for tests that call the services directly, with no server."""

from app.services.importing import import_table
from app.services.workspace import Workspace
from app.settings import Settings
from app.tables.options import ReadOptions


def prepared(folder, **settings):
    workspace = Workspace(Settings(data_dir=folder, **settings))
    workspace.prepare()
    return workspace


def with_a_dataset(tmp_path, **settings):
    (file := tmp_path / "table.csv").write_text("x,y\n1,2\n2,3\n3,5\n4,4\n5,7\n6,9\n")
    workspace = prepared(tmp_path / "data", **settings)
    dataset = import_table(workspace, file, None, ReadOptions())
    return workspace, workspace.dataset_folder(dataset.id)
