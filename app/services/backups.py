"""Back up and restore while the server runs. A backup is a tar of a data directory."""

import tarfile
import tempfile
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from app.errors import InputError
from app.services.datasets import adopt
from app.services.workspace import DATABASE_FILE, Workspace
from app.store.copying import Copier
from app.store.database import Database
from app.store.schema import DatasetRecord
from app.tables.storage import force_to_disk


class Copied(NamedTuple):
    datasets: int
    runs: int
    names: int


def back_up(workspace: Workspace, path: Path) -> Copied:
    """The file appears only once it is whole. Its database is SQLite, whatever the server's is."""
    if path.exists():
        raise InputError(f"{path} exists already; name a new file.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write the backup in.")
    if not (workspace.root / "datasets").is_dir():
        raise InputError(f"{workspace.root} is not a data directory; set --data-dir.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial, file = Path(folder, "backup.tar"), Path(folder, DATABASE_FILE)
        partial.touch(mode=0o600)
        with tarfile.open(partial, "w") as archive:
            with workspace.database.snapshot() as source, closing(Database(file)) as copy:
                copier = Copier(source)
                workspace.check_has_files()
                workspace.check_has_records()
                copy.migrate(copier.revision)
                runs, names, rows = copier.add_runs(copy), copier.add_names(copy), copier.datasets()
            with closing(Database(file)) as copy:
                kept = [row for row in rows if _add_files(workspace, row["id"], archive)]
                for row in kept:
                    copier.add_dataset(copy, row)
            archive.add(file, DATABASE_FILE)
        force_to_disk(partial)
        partial.rename(path)
    force_to_disk(path.parent)
    return Copied(len(kept), runs, names)


def _add_files(workspace: Workspace, dataset_id: str, archive: tarfile.TarFile) -> bool:
    """False if the dataset was deleted meanwhile. Its files go only after its record."""
    folder = workspace.dataset_folder(dataset_id)
    try:
        for path in list(folder.iterdir()):
            # A deletion takes the original first, and the dataset is whole without it.
            with suppress(FileNotFoundError) if path.name == "original" else nullcontext():
                archive.add(path, f"datasets/{dataset_id}/{path.name}")
    except FileNotFoundError:
        if workspace.has_dataset(dataset_id):
            raise
    return workspace.has_dataset(dataset_id)


def restore(workspace: Workspace, path: Path) -> Copied:
    """Adds what is missing, and changes nothing that is there. So it can safely be repeated."""
    with tempfile.TemporaryDirectory(dir=workspace.incoming) as name:
        folder = Path(name)
        try:
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        except (tarfile.TarError, EOFError):  # the latter if it was compressed since
            raise InputError(f"{path} is not a backup, or is damaged.") from None
        if not (folder / DATABASE_FILE).exists():
            raise InputError(f"{path} is not a whole backup: it has no database.")
        with closing(Database(folder / DATABASE_FILE)) as backup:
            backup.migrate()
            with backup.snapshot() as source:
                copier, target = Copier(source), workspace.database
                added = sum(
                    _add_dataset(workspace, folder / "datasets" / row["id"], DatasetRecord(**row))
                    for row in copier.datasets()
                    if row["id"].isalnum()
                )
                return Copied(added, copier.add_runs(target), copier.add_names(target))


def _add_dataset(workspace: Workspace, folder: Path, record: DatasetRecord) -> bool:
    """False if nothing was missing. The record and the files can each be lost without the other."""
    destination, is_known = workspace.dataset_folder(record.id), workspace.has_dataset(record.id)
    if not is_known and not destination.exists():
        adopt(workspace, folder, record)
        return True
    # Files that are here may serve another database too, so they stay even if this fails.
    destination.mkdir(exist_ok=True)
    lost = [path for path in folder.iterdir() if not (destination / path.name).exists()]
    for path in lost:
        force_to_disk(path)
        path.rename(destination / path.name)
    for path in destination, destination.parent:
        force_to_disk(path)
    if not is_known:
        with workspace.database.session() as session:
            session.add(record)
    return bool(lost) or not is_known
