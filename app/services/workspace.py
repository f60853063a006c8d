"""The data directory: a database, and a folder for each dataset."""

from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from app.settings import Settings
from app.store.database import Database

T = TypeVar("T")


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.data_dir.expanduser().absolute()
        self.database = Database(self.root / "leastwise.db")

    def prepare(self) -> None:
        """Create or upgrade the directory. A new one is private to its owner."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / "datasets").mkdir(exist_ok=True)
        self.database.migrate()

    def dataset_folder(self, dataset_id: str) -> Path:
        return self.root / "datasets" / dataset_id
