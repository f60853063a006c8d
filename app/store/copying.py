"""Copy records from one database to another, of either kind, adding only what is missing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, MetaData, Table, insert, select
from sqlalchemy.exc import NoSuchTableError

from app.errors import InputError
from app.store.database import Database

RUNS_AT_ONCE = 20  # in each transaction, so that a live server's writes get their turns


@dataclass
class Copier:
    """Tables are as `source` has them, so that a backup needs no migration first."""

    source: Connection

    def __post_init__(self) -> None:
        self._metadata = MetaData()
        try:
            self.revision: str = self.source.scalar(select(self._table("alembic_version"))) or ""
        except NoSuchTableError:
            raise InputError("There is no Leastwise database there.") from None
        self._metadata.reflect(self.source)

    def datasets(self) -> list[dict[str, Any]]:
        return self._rows(select(self._table("datasets")))

    def add_dataset(self, target: Database, row: dict[str, Any]) -> None:
        with target.session() as session:
            session.execute(insert(self._table("datasets")), [row])

    def add_runs(self, target: Database) -> int:
        """Returns how many were added. One that was under way goes back into the queue."""
        runs = self._table("runs")
        missing = sorted(self._missing(target, runs, "id"))
        for start in range(0, len(missing), RUNS_AT_ONCE):
            ids = missing[start : start + RUNS_AT_ONCE]
            with target.session() as session:
                rows = self._rows(select(runs).where(runs.c.id.in_(ids)))
                for row in (row for row in rows if row["status"] == "running"):
                    row.update(status="queued", worker=None, progress=0.0, attempts=0)
                session.execute(insert(runs), rows)
                for table in map(self._table, ("candidates", "models")):
                    if rows := self._rows(select(table).where(table.c.run_id.in_(ids))):
                        session.execute(insert(table), rows)
        return len(missing)

    def add_names(self, target: Database) -> int:
        if (names := self._metadata.tables.get("named_models")) is None:
            return 0
        missing = self._missing(target, names, "name")
        if rows := [row for row in self._rows(select(names)) if row["name"] in missing]:
            with target.session() as session:
                session.execute(insert(names), rows)
        return len(rows)

    def _missing(self, target: Database, table: Table, key: str) -> Collection[str]:
        with target.session() as session:
            present = set(session.scalars(select(table.c[key])))
        return set(self.source.scalars(select(table.c[key]))) - present

    def _rows(self, query: Any) -> list[dict[str, Any]]:
        return [dict(row) for row in self.source.execute(query).mappings()]

    def _table(self, name: str) -> Table:
        return Table(name, self._metadata, autoload_with=self.source)
