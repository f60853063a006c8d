"""Reading and deleting stored records."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from sqlalchemy import bindparam, delete, func, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.store.schema import CandidateRecord, DatasetRecord, RunRecord

Record = TypeVar("Record", DatasetRecord, RunRecord)
_STATUS = select(RunRecord.status).where(RunRecord.id == bindparam("id"))
_BODIES = (
    select(CandidateRecord.body)
    .filter_by(run_id=bindparam("id"))
    .order_by(CandidateRecord.position)
)
_BY_ID: dict[type, Any] = {
    kind: select(kind).filter_by(id=bindparam("id")) for kind in (DatasetRecord, RunRecord)
}


def find(session: Session, kind: type[Record], record_id: str) -> Record:
    return _found(session.scalar(_BY_ID[kind], {"id": _key(record_id)}), kind, record_id)


def read(session: Session, kind: type[Record], record_id: str) -> Record:
    """As `find` in half the time, but a bare row: it has no deferred columns, and cannot change."""
    row = session.connection().execute(_BY_ID[kind], {"id": _key(record_id)}).first()
    return _found(row, kind, record_id)


def _found(record: Any, kind: type[Record], record_id: str) -> Record:
    if record is None:
        plural = kind.__tablename__
        raise NotFoundError(f"No {plural[:-1]} has the id {record_id!r:.80}; see /api/{plural}.")
    return cast(Record, record)


def newest(
    session: Session,
    kind: type[Record],
    limit: int,
    cursor: str | None,
    words: Sequence[str] = (),
    **equal: str | None,
) -> tuple[list[Record], str | None]:
    """One page of records, and the cursor of the next. A run's keywords must hold all `words`."""
    wanted = {name: _key(value) for name, value in equal.items() if value is not None}
    query = select(kind).filter_by(**wanted).order_by(kind.id.desc()).limit(limit + 1)
    query = query.where(*(RunRecord.keywords.contains(word, autoescape=True) for word in words))
    records = list(session.scalars(query.where(kind.id < _key(cursor)) if cursor else query))
    return records[:limit], records[limit - 1].id if len(records) > limit else None


def _key(text: str) -> str:
    """What cannot be an id matches none."""
    return text if text.isalnum() else ""


def remove(session: Session, kind: type[Record], record_id: str) -> None:
    find(session, kind, record_id)
    try:
        session.execute(delete(kind).where(kind.id == record_id))
    except IntegrityError:
        raise ConflictError("A named model has just been pointed at this run.") from None


def dataset_ids(session: Session) -> list[str]:
    return list(session.scalars(select(DatasetRecord.id)))


def count_runs_using(session: Session, dataset_id: str) -> int:
    """As their dataset, or for their test rows."""
    uses = or_(RunRecord.dataset_id == dataset_id, RunRecord.spec.contains(f'"{dataset_id}"'))
    return session.scalar(select(func.count()).where(uses)) or 0


def status_of(session: Session, run_id: str) -> str:
    """As `read`, without the cost of loading the run."""
    status = run_id.isalnum() and session.connection().scalar(_STATUS, {"id": run_id})
    return status or read(session, RunRecord, run_id).status


def candidate_bodies(session: Session, run_id: str) -> list[str]:
    return list(session.connection().scalars(_BODIES, {"id": run_id}))


def fitted_positions(session: Session, run_id: str) -> list[int]:
    query = select(CandidateRecord.position).filter_by(run_id=run_id)
    return list(session.scalars(query.where(CandidateRecord.model.is_not(None))))
