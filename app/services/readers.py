"""Hands files to warm reader processes, and holds each to a limit on memory and on time."""

import asyncio
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel

from app.core.model import AnyModel
from app.core.spec import Strict
from app.core.uncertainty import Interval
from app.errors import LeastwiseError, TooLargeError
from app.services import children
from app.settings import Settings
from app.tables.options import ReadOptions, StoredTable

AT_ONCE = 2
WATCH_SECONDS = 0.02
RETIRE_BYTES = 400_000_000  # a reader that has grown past this is replaced, to free its memory


class StoreJob(Strict):
    path: Path
    options: ReadOptions
    max_columns: int


class PredictJob(Strict):
    path: Path
    answer: Path
    options: ReadOptions
    max_columns: int
    model: AnyModel
    position: int
    level: float
    interval: Interval


Job = StoreJob | PredictJob


class Refusal(BaseModel):
    """An error, on its way between processes."""

    status: int
    code: str
    detail: str
    extra: dict[str, Any]

    @classmethod
    def of(cls, fault: LeastwiseError) -> "Refusal":
        return cls(status=fault.status, code=fault.code, detail=fault.detail, extra=fault.extra)

    def error(self) -> LeastwiseError:
        fault = LeastwiseError(self.detail, **self.extra)
        fault.status, fault.code = self.status, self.code
        return fault


class Answer(BaseModel):
    table: StoredTable | None = None
    refusal: Refusal | None = None


class Readers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: list[Process] = []
        self._slots = asyncio.Semaphore(AT_ONCE)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._idle.append(await children.start("reader_process"))
        try:
            yield
        finally:
            await asyncio.gather(*map(children.stop, self._idle))

    async def do(self, job: Job) -> Answer:
        async with self._slots:
            self._idle = [process for process in self._idle if process.returncode is None]
            process = self._idle.pop() if self._idle else await children.start("reader_process")
            reusable = False
            try:
                children.send(process, job.model_dump_json())
                answer = Answer.model_validate_json(await self._watched_answer(process))
                reusable = own_memory(process.pid) < RETIRE_BYTES
            finally:
                if not reusable:
                    await children.stop(process)
                self._idle.append(process if reusable else await children.start("reader_process"))
        if answer.refusal:
            raise answer.refusal.error()
        return answer

    async def _watched_answer(self, process: Process) -> bytes:
        assert process.stdout
        seconds, memory = self._settings.max_read_seconds, self._settings.max_read_bytes
        deadline, line = time.monotonic() + seconds, asyncio.create_task(process.stdout.readline())
        try:
            while not line.done() and own_memory(process.pid) <= memory:
                if time.monotonic() > deadline:
                    limit = f"{seconds:g} seconds (LEASTWISE_MAX_READ_SECONDS)"
                    raise TooLargeError(f"Reading the file takes longer than the limit of {limit}.")
                await asyncio.wait([line], timeout=WATCH_SECONDS)
            if line.done() and line.result():
                return line.result()
        finally:
            line.cancel()
        # A reader that died without a word was refused memory by the system.
        raise TooLargeError(
            f"Reading the file needs more memory than the limit of {memory:,} bytes "
            "(LEASTWISE_MAX_READ_BYTES); save it as CSV, or delete stray cells far from its table."
        )


def own_memory(pid: int) -> int:
    """Resident bytes, less mapped files, which the system can take back at any time."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
