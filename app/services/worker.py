"""A worker process: claims queued runs and carries them out.

A line on standard input wakes it. It answers on standard output with the id of each run that it
starts, followed by `more` if others are waiting, and with an empty line when it has none.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from app.core.engine import execute
from app.core.outcome import Outcome
from app.core.plan import make_plan
from app.core.sample import Passes
from app.core.search.ground import Ground
from app.core.search.run import Searcher
from app.core.spec import RunSpec
from app.errors import DatabaseAwayError, LeastwiseError
from app.logs import CONCERNING
from app.services import children
from app.services.cluster import Cluster
from app.services.runs import Tables, tables_of
from app.services.workspace import Workspace
from app.store import queue
from app.store.schema import RunRecord

MOST_ATTEMPTS = 3
POLL_SECONDS = 0.5  # finds runs that nobody announces: another server's, or a lapsed lease
PROGRESS_SECONDS = 0.3
DATABASE_TRIES = 120
LARGE_RESULT = 1_000_000
NICENESS = 10  # so that requests and quick runs get the processor first

T = TypeVar("T")
logger = logging.getLogger("app.worker")


class Worker:
    def __init__(self, workspace: Workspace, name: str, takes_quick_only: bool) -> None:
        self.workspace, self.name, self.takes_quick_only = workspace, name, takes_quick_only
        self.executor = ThreadPoolExecutor(workspace.settings.threads)
        address = workspace.settings.dask_scheduler
        self.cluster = Cluster(address) if address else None

    def serve(self, wake: threading.Event) -> None:
        while True:
            wake.clear()
            try:
                if not self._take_turn():
                    wake.wait(POLL_SECONDS)
            except LeastwiseError as fault:  # the database is away, or full
                logger.warning("%s", fault.detail)
                print(flush=True)
                time.sleep(2)

    def _take_turn(self) -> bool:
        with self.workspace.database.session() as session:
            record = queue.claim(session, self.name, self.takes_quick_only)
            more = record and queue.is_waiting(session, quick_only=False)
        print(f"{record.id}{' more' * bool(more)}" if record else "", flush=True)
        if record:
            self.carry_out(record)
            if children.own_memory(os.getpid()) > children.RETIRE_BYTES:
                os._exit(0)
        return record is not None

    def carry_out(self, record: RunRecord) -> None:
        CONCERNING.set(f"run={record.id}")
        logger.info("Started, attempt %d", record.attempts)
        error = f"The run stopped its worker {MOST_ATTEMPTS} times; it may need more memory."
        started, kind = time.monotonic(), "too many attempts"
        try:
            if record.attempts <= MOST_ATTEMPTS:
                spec = RunSpec.model_validate_json(record.spec)
                tables = _patiently(lambda: tables_of(self.workspace, spec))
                outcome = self._execute(record.id, spec, tables)
                _patiently(lambda: self._store(record.id, outcome))
                print(flush=True)  # now, since closing large tables takes a while
                return logger.info("Done in %.3f s", time.monotonic() - started)
        except LeastwiseError as fault:
            error, kind = fault.detail, fault.code
        except MemoryError:
            error = "The run needs more memory than there is; use fewer terms or folds."
            kind = "memory"
        except Exception:
            logger.exception("Internal error")
            error, kind = "The run failed on an internal error; see the server's log.", "internal"
        finally:
            if self.cluster:
                self.cluster.close()
        logger.warning("Failed: %s", kind)
        with self.workspace.database.session() as session:
            return queue.fail(session, record.id, self.name, error)

    def _execute(self, run_id: str, spec: RunSpec, tables: Tables) -> Outcome:
        reported, reached = time.monotonic(), 0.0

        def report(progress: float) -> None:
            nonlocal reported, reached
            if time.monotonic() - reported > PROGRESS_SECONDS and progress > reached:
                with suppress(DatabaseAwayError), self.workspace.database.session() as session:
                    queue.report(session, run_id, self.name, progress)
                reported, reached = time.monotonic(), progress

        settings, (_, table, test_table) = self.workspace.settings, tables
        cluster = self.cluster.executor if self.cluster else None
        passes = Passes(self.executor, settings.threads, report, cluster)
        if spec.search:
            return Searcher(Ground(spec, table, test_table, settings), passes).run()
        return execute(make_plan(spec, table, test_table, settings), passes)

    def _store(self, run_id: str, outcome: Outcome) -> None:
        fields = {
            "summary": outcome.summary.model_dump_json(),
            "shown_rows": outcome.shown_rows.model_dump_json(),
        }
        candidates: list[dict[str, Any]] = []
        for index, candidate in enumerate(outcome.candidates):
            model, position = outcome.places.get(index, (None, None))
            body = candidate.model_dump_json()
            candidates.append({"body": body, "model": model, "path_position": position})
        models = {i: model.model_dump_json() for i, model in outcome.models.items()}
        size = sum(len(str(own["body"])) for own in candidates) + sum(map(len, models.values()))
        if size > LARGE_RESULT:
            # If the write fills the disk, it can be undone only where the log holds nothing else.
            self.workspace.database.shrink()
        with self.workspace.database.session() as session:
            queue.finish(session, run_id, self.name, fields, candidates, models)


def _patiently(action: Callable[[], T]) -> T:
    """A restart of the database must not fail a run."""
    for _ in range(DATABASE_TRIES - 1):
        with suppress(DatabaseAwayError):
            return action()
        time.sleep(POLL_SECONDS)
    return action()


def _listen(wake: threading.Event) -> None:
    for _ in sys.stdin.buffer:
        wake.set()
    os._exit(0)  # the pool is gone; the lease lets another take over


def main() -> None:
    workspace, (name, lane) = Workspace(children.begin()), sys.argv[1:]
    os.nice(0 if lane == "quick" else NICENESS)
    wake = threading.Event()
    threading.Thread(target=_listen, args=(wake,), daemon=True).start()
    # Passes share rows among threads, which beats BLAS sharing out one small product.
    with threadpool_limits(1):
        Worker(workspace, name, lane == "quick").serve(wake)


if __name__ == "__main__":
    main()
