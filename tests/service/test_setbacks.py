"""A passing fault of the database or the system costs no run and no worker."""

import asyncio

import pytest

from app.core.spec import RunSpec
from app.errors import DatabaseAwayError
from app.services import children, worker
from app.services.pool import WorkerPool
from app.store import queue, records
from app.store.schema import RunRecord
from tests.service.workspaces import prepared, with_a_dataset


@pytest.fixture
def fail_once(monkeypatch):
    """Call this to make a function's next call fail. The test fails if no such call is made."""
    pending = []

    def arrange(module, name, fault):
        function = getattr(module, name)
        pending.append(fault)

        def flaky(*arguments):
            if pending:
                raise pending.pop()
            return function(*arguments)

        monkeypatch.setattr(module, name, flaky)

    yield arrange
    assert not pending


@pytest.mark.parametrize("step", [(worker, "tables_of"), (queue, "report"), (queue, "finish")])
def test_a_run_outlasts_a_restart_of_the_database(tmp_path, monkeypatch, fail_once, step):
    workspace, folder = with_a_dataset(tmp_path)
    spec = RunSpec(dataset=folder.name, formula="y ~ x", cv=None, test=None).model_dump_json()
    with workspace.database.session() as session:
        fields = {"dataset_id": folder.name, "dataset_name": "", "spec": spec, "status": "queued"}
        session.add(RunRecord(id="1", created_at=0, **fields))
    with workspace.database.session() as session:
        record = queue.claim(session, "w", quick_only=False)
    monkeypatch.setattr(worker, "PROGRESS_SECONDS", 0)
    fail_once(*step, DatabaseAwayError)
    worker.Worker(workspace, "w", takes_quick_only=False).carry_out(record)
    with workspace.database.session() as session:
        assert records.status_of(session, "1") == "done"


def test_a_worker_that_could_not_be_started_is_tried_again(tmp_path, fail_once):
    fail_once(children, "start", BlockingIOError)
    pool = WorkerPool(prepared(tmp_path, workers=1))

    async def become_ready():
        async with pool.running(), asyncio.timeout(30):
            while not pool.ready:
                await asyncio.sleep(0.05)

    asyncio.run(become_ready())
