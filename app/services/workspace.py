"""The data directory, with a folder for each dataset, and the database."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from app.errors import DiskFullError, InputError
from app.settings import Settings
from app.store import records
from app.store.database import Database
from app.store.schema import DatasetRecord

T = TypeVar("T")
DATABASE_FILE = "leastwise.db"
HOLD_SECONDS = 3600
IN_DOUBT = "in-doubt-"


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.data_dir.expanduser().absolute()
        url = settings.database_url
        self.database = Database(url.get_secret_value() if url else self.root / DATABASE_FILE)
        self.incoming = self.root / "incoming"  # files that are not datasets yet

    def prepare(self) -> None:
        """Create or upgrade the directory. A new one is private to its owner."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / "datasets").mkdir(exist_ok=True)
        self.incoming.mkdir(exist_ok=True)
        self.database.migrate()
        with suppress(DiskFullError):  # a full disk must not keep the server from starting
            self.database.shrink()
        self.sweep_incoming()

    def check_has_files(self) -> None:
        """Refuse a data directory that has none of the database's datasets."""
        known = self._known_ids()
        if known and not any(self.dataset_folder(own).is_dir() for own in known):
            raise InputError(
                f"{self.root} has none of the database's datasets; give the server's --data-dir."
            )

    def check_has_records(self) -> None:
        """Refuse a database that has none of the data directory's datasets."""
        stored = {folder.name for folder in self.root.glob("datasets/*") if folder.is_dir()}
        stored = {own for own in stored if not (self.incoming / f"{IN_DOUBT}{own}").exists()}
        if stored and stored.isdisjoint(self._known_ids()):
            raise InputError(
                f"The database has none of the datasets in {self.root}; "
                "set LEASTWISE_DATABASE_URL as the server has it."
            )

    def sweep_incoming(self) -> None:
        """Remove what a crash or an unanswered question left there."""
        cutoff = time.time() - HOLD_SECONDS - self.settings.max_read_seconds
        for folder in self.incoming.iterdir():
            with suppress(FileNotFoundError):  # another request may be finishing with it
                if max(path.stat().st_mtime for path in [folder, *folder.rglob("*")]) >= cutoff:
                    continue
                if folder.name.startswith(IN_DOUBT):
                    self._settle(folder.name.removeprefix(IN_DOUBT))
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def changing(self, dataset_id: str) -> Iterator[None]:
        """While a dataset's record is added or deleted. If it then has none, its files go.

        A mark outlives a crash. No other folder is ever swept, so a wrong database loses nothing.
        """
        mark = self.incoming / f"{IN_DOUBT}{dataset_id}"
        mark.mkdir(exist_ok=True)
        try:
            yield
        finally:
            self._settle(dataset_id)
            shutil.rmtree(mark, ignore_errors=True)

    def has_dataset(self, dataset_id: str) -> bool:
        with self.database.session() as session:
            return session.get(DatasetRecord, dataset_id) is not None

    def dataset_folder(self, dataset_id: str) -> Path:
        return self.root / "datasets" / dataset_id

    def _known_ids(self) -> list[str]:
        with self.database.session() as session:
            return records.dataset_ids(session)

    def _settle(self, dataset_id: str) -> None:
        if dataset_id.isalnum() and not self.has_dataset(dataset_id):
            shutil.rmtree(self.dataset_folder(dataset_id), ignore_errors=True)
