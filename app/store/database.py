"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, event
from sqlalchemy.orm import Session

from app.resources import resource_dir


class Database:
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": 60}, pool_size=8, max_overflow=-1)
        event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Commits on leaving.

        The driver begins a transaction only at the first write. So a read is never upgraded to a
        write, which SQLite would fail at once, whatever the timeout.
        """
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            yield session

    def migrate(self) -> None:
        from alembic import command  # only the server pays for this import, not each worker
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(resource_dir("alembic")).replace("%", "%%"))
        with self.engine.begin() as connection:
            # Without this, the driver commits each CREATE alone, and a crash could split them.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
