"""Connections, transactions and migrations, for SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from app.errors import ConflictError, DatabaseAwayError, DiskFullError, is_disk_full
from app.resources import resource_dir

MIGRATION_LOCK = 0x4C656173


class Database:
    """`place` is a SQLite file, or the URL of a PostgreSQL database."""

    def __init__(self, place: Path | str) -> None:
        self.is_sqlite = isinstance(place, Path)
        options: dict[str, Any] = {"pool_size": 8, "hide_parameters": True}
        if isinstance(place, Path):
            url = URL.create("sqlite", database=str(place))
            options |= {"connect_args": {"timeout": 60}, "max_overflow": -1}
        else:
            url = make_url(place).set(drivername="postgresql+psycopg")
            options |= {"connect_args": {"connect_timeout": 5}, "pool_pre_ping": True}
        self.engine = create_engine(url, **options)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Commits on leaving.

        SQLite's driver begins a transaction only at the first write. So a read is never upgraded to
        a write, which would fail at once, whatever the timeout.
        """
        with (
            self._explained(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads see the database as it was at the first of them, and hold up no writer."""
        with self._explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def migrate(self, revision: str = "head") -> None:
        from alembic import command  # only the server pays for this import, not each worker
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(resource_dir("alembic")).replace("%", "%%"))
        with self._explained(), self.engine.begin() as connection:
            # One process at a time, and in one transaction, so that a crash cannot leave half.
            lock = f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else lock)
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, revision)
            except CommandError:
                raise ConflictError("This was stored by a newer Leastwise; upgrade.") from None

    def shrink(self) -> None:
        """Give the room of deleted rows back to the disk. PostgreSQL's own vacuum reuses it."""
        if self.is_sqlite:
            with self._explained(), self.engine.connect() as connection:
                if connection.exec_driver_sql("PRAGMA auto_vacuum").scalar() == 0:
                    connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
                    connection.exec_driver_sql("VACUUM")  # once, to put that into effect
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OperationalError as fault:
            if not is_disk_full(fault):
                raise DatabaseAwayError from fault
            if self.is_sqlite:  # or else the write that failed would keep the disk full
                with suppress(OperationalError), self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            raise DiskFullError from fault


def complaint_in(fault: BaseException) -> str | None:
    """The database's own words, if it caused this. Their later lines may quote a row."""
    for own in fault, fault.__cause__:
        if isinstance(own, DBAPIError):
            return str(own.orig).partition("\n")[0]
    return None


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA journal_size_limit = 4000000")
    connection.execute("PRAGMA foreign_keys = ON")
