"""Named models: stable names that each point at one candidate of one run."""

import time
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.store.schema import NameRecord


def point(session: Session, name: str, run_id: str, candidate: int) -> NameRecord:
    """One statement, so a reader sees the old candidate or the new, and never neither."""
    values = {"run_id": run_id, "candidate": candidate, "updated_at": time.time()}
    insert: Any = (
        sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    )
    statement = insert(NameRecord).values(name=name, **values)
    try:
        session.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))
    except IntegrityError:
        raise ConflictError("The run has just been deleted.") from None
    return NameRecord(name=name, **values)


def find(session: Session, name: str) -> NameRecord:
    if "\0" in name or (record := session.get(NameRecord, name)) is None:
        raise NotFoundError(f"No model is named {name!r:.120}.")
    return record


def listed(session: Session, run_id: str | None = None) -> list[NameRecord]:
    query = select(NameRecord).order_by(NameRecord.updated_at.desc())
    return list(
        session.scalars(query.filter_by(run_id=run_id.replace("\0", "?")) if run_id else query)
    )


def remove(session: Session, **equal: str) -> None:
    session.execute(delete(NameRecord).filter_by(**equal))
