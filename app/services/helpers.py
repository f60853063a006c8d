"""Hands jobs to warm helper processes, and holds each to a limit on memory and on time."""

import asyncio
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.errors import TooLargeError
from app.logs import CONCERNING
from app.services import children
from app.services.children import RETIRE_BYTES, own_memory
from app.services.jobs import Answer, Job
from app.settings import Settings

AT_ONCE = 2
WATCH_SECONDS = 0.02


class Helpers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: list[Process] = []
        self._slots = asyncio.Semaphore(AT_ONCE)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._idle.append(await self._start())
        try:
            yield
        finally:
            await asyncio.gather(*map(children.stop, self._idle))

    async def do(self, job: Job) -> Answer:
        async with self._slots:
            self._idle = [process for process in self._idle if process.returncode is None]
            process = self._idle.pop() if self._idle else await self._start()
            reusable = False
            try:
                children.send(process, f"{CONCERNING.get()} {job.model_dump_json()}")
                answer = Answer.model_validate_json(await self._watched_answer(process, job))
                reusable = own_memory(process.pid) < RETIRE_BYTES
            finally:
                if not reusable:
                    await children.stop(process)
                self._idle.append(process if reusable else await self._start())
        if answer.refusal:
            raise answer.refusal.error()
        return answer

    async def _start(self) -> Process:
        return await children.start("helper_process", self._settings)

    async def _watched_answer(self, process: Process, job: Job) -> bytes:
        assert process.stdout
        seconds, memory = self._settings.max_read_seconds, self._settings.max_read_bytes
        deadline, line = time.monotonic() + seconds, asyncio.create_task(process.stdout.readline())
        try:
            while not line.done() and own_memory(process.pid) <= memory:
                if time.monotonic() > deadline:
                    limit = f"{seconds:g} seconds (LEASTWISE_MAX_READ_SECONDS)"
                    raise TooLargeError(f"{job.doing} takes longer than the limit of {limit}.")
                await asyncio.wait([line], timeout=WATCH_SECONDS)
            if line.done() and line.result():
                return line.result()
        finally:
            line.cancel()
        # A helper that died without a word was refused memory by the system.
        raise TooLargeError(
            f"{job.doing} needs more memory than the limit of {memory:,} bytes "
            f"(LEASTWISE_MAX_READ_BYTES); {job.remedy}."
        )
