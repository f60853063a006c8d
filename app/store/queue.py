"""The runs table as a queue. Each change is one conditional UPDATE, so workers cannot collide."""

import time
from functools import cache
from typing import Any

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Double,
    Select,
    Update,
    and_,
    bindparam,
    func,
    insert,
    or_,
    select,
    update,
)
from sqlalchemy.orm import Session
from sqlalchemy.sql.dml import ReturningUpdate

from app.store.schema import UNFINISHED, CandidateRecord, ModelRecord, RunRecord

LEASE_SECONDS = 10.0
# Building a statement takes longer than running it, so those that every run waits for are kept.
_NOW = bindparam("now", type_=Double[float]())
_COUNT_QUEUED = select(func.count()).where(RunRecord.status == "queued")
_ADD_RUN, _ADD_CANDIDATES, _ADD_MODELS = map(insert, [RunRecord, CandidateRecord, ModelRecord])


def add(session: Session, **fields: Any) -> None:
    session.connection().execute(_ADD_RUN, fields | {"created_at": time.time(), "status": "queued"})


def count_queued(session: Session) -> int:
    return session.connection().scalar(_COUNT_QUEUED) or 0


def is_waiting(session: Session, quick_only: bool) -> bool:
    return session.connection().scalar(_oldest(quick_only), {"now": time.time()}) is not None


def claim(session: Session, worker: str, quick_only: bool) -> RunRecord | None:
    """Take the oldest run that is waiting, or whose worker's lease has run out."""
    if not is_waiting(session, quick_only):  # an idle worker takes no write lock
        return None
    return session.scalar(_claiming(quick_only), {"now": time.time(), "claimant": worker})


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
    connection = session.connection()
    if connection.execute(_finishing(), {"run_id": run_id, "holder": worker, **fields}).rowcount:
        rows = [{"run_id": run_id, "position": i, **own} for i, own in enumerate(candidates)]
        connection.execute(_ADD_CANDIDATES, rows)
        if rows := [{"run_id": run_id, "position": i, "body": m} for i, m in models.items()]:
            connection.execute(_ADD_MODELS, rows)


def _available(quick_only: bool) -> ColumnElement[bool]:
    abandoned = and_(RunRecord.status == "running", RunRecord.lease_until < _NOW)
    available = or_(RunRecord.status == "queued", abandoned)
    return and_(available, RunRecord.is_quick) if quick_only else available


@cache
def _oldest(quick_only: bool) -> Select[str]:
    return select(RunRecord.id).where(_available(quick_only)).order_by(RunRecord.id).limit(1)


@cache
def _claiming(quick_only: bool) -> ReturningUpdate[RunRecord]:
    oldest = _oldest(quick_only).with_for_update(skip_locked=True)
    return (
        update(RunRecord)
        .where(RunRecord.id == oldest.scalar_subquery(), _available(quick_only))
        .values(
            status="running",
            worker=bindparam("claimant"),
            lease_until=_NOW + LEASE_SECONDS,
            attempts=RunRecord.attempts + 1,
        )
        .returning(RunRecord)
        .execution_options(synchronize_session=False)
    )


@cache
def _finishing() -> Update:
    held = _held(bindparam("holder"), bindparam("run_id"))
    return update(RunRecord).where(held).values(status="done", progress=1.0)


def _held(
    worker: str | BindParameter[str], run_id: str | BindParameter[str] | None = None
) -> ColumnElement[bool]:
    held = and_(RunRecord.status == "running", RunRecord.worker == worker)
    return held if run_id is None else and_(held, RunRecord.id == run_id)


def _change(session: Session, condition: ColumnElement[bool], **values: Any) -> bool:
    statement = update(RunRecord).where(condition).values(values).returning(RunRecord.id)
    return session.scalar(statement.execution_options(synchronize_session=False)) is not None
