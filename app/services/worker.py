"""A worker process: claims queued runs and carries them out.

Its pool sends the settings as the first line of standard input, and a further line to wake it.
It answers on standard output with the id of each run that it starts, and an empty line when idle.
"""

import logging
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from app.core.engine import execute
from app.core.outcome import Outcome
from app.core.sample import Passes
from app.core.search.ground import Ground
from app.core.search.run import Searcher
from app.core.spec import RunSpec
from app.errors import LeastwiseError
from app.services.runs import plan_run, tables_of
from app.services.workspace import Workspace
from app.settings import Settings
from app.store import queue
from app.store.schema import RunRecord

MOST_ATTEMPTS = 3
POLL_SECONDS = 1.0  # finds runs whose lease ran out, which nobody announces
PROGRESS_SECONDS = 0.3

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name = workspace, name
        self.executor = ThreadPoolExecutor(workspace.settings.threads)

    def serve(self, wake: threading.Event) -> None:
        while True:
            wake.clear()
            with self.workspace.database.session() as session:
                record = queue.claim(session, self.name)
            print(record.id if record else "", flush=True)
            if record:
                self.carry_out(record)
            else:
                wake.wait(POLL_SECONDS)

    def carry_out(self, record: RunRecord) -> None:
        error = f"The run stopped its worker {MOST_ATTEMPTS} times, most likely for lack of memory."
        try:
            if record.attempts <= MOST_ATTEMPTS:
                return self._store(record.id, self._execute(record))
        except LeastwiseError as fault:
            error = fault.detail
        except MemoryError:
            error = "The run needs more memory than there is; use fewer terms or folds."
        except Exception:
            logger.exception("Run %s failed", record.id)
            error = "The run failed on an internal error; the server's log has the details."
        with self.workspace.database.session() as session:
            return queue.fail(session, record.id, self.name, error)

    def _execute(self, record: RunRecord) -> Outcome:
        reported = time.monotonic()

        def report(progress: float) -> None:
            nonlocal reported
            if time.monotonic() - reported > PROGRESS_SECONDS:
                with self.workspace.database.session() as session:
                    queue.report(session, record.id, self.name, progress)
                reported = time.monotonic()

        spec, settings = RunSpec.model_validate_json(record.spec), self.workspace.settings
        passes = Passes(self.executor, settings.threads, report)
        if spec.search:
            ground = Ground(spec, *tables_of(self.workspace, spec)[1:], settings)
            return Searcher(ground, passes).run()
        return execute(plan_run(self.workspace, spec), passes)

    def _store(self, run_id: str, outcome: Outcome) -> None:
        fields = {
            "summary": outcome.summary.model_dump_json(),
            "shown_rows": outcome.shown_rows.model_dump_json(),
        }
        candidates = []
        for index, candidate in enumerate(outcome.candidates):
            model, position = outcome.places.get(index, (None, None))
            body = candidate.model_dump_json()
            candidates.append({"body": body, "model": model, "path_position": position})
        models = {i: model.model_dump_json() for i, model in outcome.models.items()}
        with self.workspace.database.session() as session:
            queue.finish(session, run_id, self.name, fields, candidates, models)


def _listen(wake: threading.Event) -> None:
    for _ in sys.stdin:
        wake.set()
    os._exit(0)  # the pool is gone; the lease lets another take over


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which stops its pool
    workspace = Workspace(Settings.model_validate_json(sys.stdin.readline()))
    wake = threading.Event()
    threading.Thread(target=_listen, args=(wake,), daemon=True).start()
    # Passes share rows among threads, which beats BLAS sharing out one small product.
    with threadpool_limits(1):
        Worker(workspace, sys.argv[1]).serve(wake)


if __name__ == "__main__":
    main()
