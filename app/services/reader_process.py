"""A process that reads files, so that a bad one cannot take the server's memory with it.

Each line of standard input is a job, and is answered by one line on standard output.
"""

import logging
import signal
import sys

from pydantic import TypeAdapter

from app.errors import LeastwiseError
from app.services.readers import Answer, Job, Refusal, StoreJob
from app.tables.prediction_file import predict_file
from app.tables.reading import store_table

logger = logging.getLogger(__name__)


def carry_out(job: Job) -> Answer:
    try:
        if isinstance(job, StoreJob):
            return Answer(table=store_table(job.path, job.options, job.max_columns))
        predict_file(**dict(job))
    except LeastwiseError as fault:
        return Answer(refusal=Refusal.of(fault))
    except Exception:
        logger.exception("Reading %s failed", job.path)
        failure = LeastwiseError("Reading the file failed; the server's log has the details.")
        return Answer(refusal=Refusal.of(failure))
    return Answer()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    jobs = TypeAdapter[Job](Job)
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(
            carry_out(jobs.validate_json(line)).model_dump_json().encode() + b"\n"
        )
        sys.stdout.buffer.flush()
