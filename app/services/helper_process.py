"""A process for jobs that pass over rows, so that a bad one cannot take the server with it.

The first line of standard input has the settings. Each further line is a job, after the request
that it is for, and is answered by one line on standard output.
"""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor

from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from app.core.sample import Passes
from app.errors import DiskFullError, LeastwiseError, is_disk_full
from app.logs import CONCERNING
from app.services import children
from app.services.checking import check
from app.services.jobs import Answer, CheckJob, Job, Refusal, StoreJob
from app.services.workspace import Workspace
from app.tables.prediction_file import predict_file
from app.tables.reading import store_table

logger = logging.getLogger("app.helper")


def carry_out(job: Job, workspace: Workspace, passes: Passes) -> Answer:
    try:
        if isinstance(job, StoreJob):
            return Answer(table=store_table(job.path, job.options, job.max_columns))
        if isinstance(job, CheckJob):
            return check(workspace, job, passes)
        predict_file(**dict(job))
    except LeastwiseError as fault:
        return Answer(refusal=Refusal.of(fault))
    except Exception as fault:
        if is_disk_full(fault):
            return Answer(refusal=Refusal.of(DiskFullError()))
        logger.exception("%s failed", job.doing)
        failure = LeastwiseError(f"{job.doing} failed; the server's log has the details.")
        return Answer(refusal=Refusal.of(failure))
    return Answer()


def main() -> None:
    settings = children.begin()
    workspace, jobs = Workspace(settings), TypeAdapter[Job](Job)
    passes = Passes(ThreadPoolExecutor(settings.threads), settings.threads)
    with threadpool_limits(1, "blas"):
        for line in sys.stdin.buffer:
            concerning, _, job = line.partition(b" ")
            CONCERNING.set(concerning.decode())
            answer = carry_out(jobs.validate_json(job), workspace, passes)
            sys.stdout.buffer.write(answer.model_dump_json().encode() + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
