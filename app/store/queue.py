"""The runs table as a queue. Each change is one conditional UPDATE, so workers cannot collide."""

import time
from typing import Any

from sqlalchemy import ColumnElement, and_, func, insert, or_, select, update
from sqlalchemy.orm import Session

from app.store.schema import UNFINISHED, CandidateRecord, ModelRecord, RunRecord

LEASE_SECONDS = 10.0


def count_queued(session: Session) -> int:
    return session.scalar(select(func.count()).where(RunRecord.status == "queued")) or 0


def is_waiting(session: Session, quick_only: bool) -> bool:
    return session.scalar(select(RunRecord.id).where(_available(quick_only)).limit(1)) is not None


def claim(session: Session, worker: str, quick_only: bool) -> RunRecord | None:
    """Take the oldest run that is waiting, or whose worker's lease has run out."""
    if not is_waiting(session, quick_only):  # an idle worker takes no write lock
        return None
    available = _available(quick_only)
    oldest = select(RunRecord.id).where(available).order_by(RunRecord.id).limit(1)
    oldest = oldest.with_for_update(skip_locked=True)
    return session.scalar(
        update(RunRecord)
        .where(RunRecord.id == oldest.scalar_subquery(), available)
        .values(
            status="running",
            worker=worker,
            lease_until=time.time() + LEASE_SECONDS,
            attempts=RunRecord.attempts + 1,
        )
        .returning(RunRecord)
    )


def renew(session: Session, run_id: str, worker: str) -> bool:
    """Extend the lease. False if the worker's result is no longer wanted."""
    mine = and_(RunRecord.id == run_id, RunRecord.worker == worker)
    return _change(session, mine, lease_until=time.time() + LEASE_SECONDS)


def report(session: Session, run_id: str, worker: str, progress: float) -> None:
    _change(session, _held(worker, run_id), progress=progress)


def release(session: Session, worker: str, blameless: bool) -> None:
    """Put a stopped worker's run back. A shutdown does not count as an attempt."""
    attempts = RunRecord.attempts - int(blameless)
    _change(session, _held(worker), status="queued", worker=None, progress=0.0, attempts=attempts)


def demote(session: Session, run_id: str, worker: str) -> None:
    """Put back a run that has proved not to be quick."""
    if _change(session, _held(worker, run_id), is_quick=False):
        release(session, worker, blameless=True)


def cancel(session: Session, run_id: str) -> None:
    unfinished = and_(RunRecord.id == run_id, RunRecord.status.in_(UNFINISHED))
    _change(session, unfinished, status="cancelled", worker=None)


def fail(session: Session, run_id: str, worker: str, error: str) -> None:
    _change(session, _held(worker, run_id), status="failed", error=error)


def finish(
    session: Session,
    run_id: str,
    worker: str,
    fields: dict[str, str],
    candidates: list[dict[str, Any]],
    models: dict[int, str],
) -> None:
    """Store the whole result in one commit, unless the run was cancelled or taken over."""
    if _change(session, _held(worker, run_id), status="done", progress=1.0, **fields):
        rows = [{"run_id": run_id, "position": i, **own} for i, own in enumerate(candidates)]
        session.execute(insert(CandidateRecord), rows)
        if rows := [{"run_id": run_id, "position": i, "body": m} for i, m in models.items()]:
            session.execute(insert(ModelRecord), rows)


def _available(quick_only: bool) -> ColumnElement[bool]:
    abandoned = and_(RunRecord.status == "running", RunRecord.lease_until < time.time())
    available = or_(RunRecord.status == "queued", abandoned)
    return and_(available, RunRecord.is_quick) if quick_only else available


def _held(worker: str, run_id: str | None = None) -> ColumnElement[bool]:
    held = and_(RunRecord.status == "running", RunRecord.worker == worker)
    return held if run_id is None else and_(held, RunRecord.id == run_id)


def _change(session: Session, condition: ColumnElement[bool], **values: Any) -> bool:
    statement = update(RunRecord).where(condition).values(values).returning(RunRecord.id)
    return session.scalar(statement.execution_options(synchronize_session=False)) is not None
