"""The data directory: a database, and a folder for each dataset."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from app.settings import Settings
from app.store.database import Database

T = TypeVar("T")
HOLD_SECONDS = 3600


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.data_dir.expanduser().absolute()
        self.database = Database(self.root / "leastwise.db")
        self.incoming = self.root / "incoming"  # files that are not datasets yet

    def prepare(self) -> None:
        """Create or upgrade the directory. A new one is private to its owner."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / "datasets").mkdir(exist_ok=True)
        self.incoming.mkdir(exist_ok=True)
        self.sweep_incoming()
        self.database.migrate()

    def sweep_incoming(self) -> None:
        """Remove what a crash or an unanswered question left there."""
        cutoff = time.time() - HOLD_SECONDS - self.settings.max_read_seconds
        for folder in self.incoming.iterdir():
            with suppress(FileNotFoundError):  # another request may be finishing with it
                if max(path.stat().st_mtime for path in [folder, *folder.iterdir()]) < cutoff:
                    shutil.rmtree(folder, ignore_errors=True)

    def dataset_folder(self, dataset_id: str) -> Path:
        return self.root / "datasets" / dataset_id
