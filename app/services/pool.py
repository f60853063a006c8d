"""Keeps worker processes warm, wakes them for new runs, and tells requests when a run ends."""

import asyncio
import logging
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from app.services import children
from app.services.runs import Run, get_run
from app.services.workspace import Workspace
from app.store import queue
from app.store.schema import new_id

RENEW_SECONDS = 0.5

logger = logging.getLogger(__name__)


@dataclass
class Member:
    name: str
    process: Process
    ready: bool = False
    run_id: str | None = None


class WorkerPool:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._members: list[Member] = []
        self._unclaimed = 0
        self._run_ended = asyncio.Event()
        self._first_ready = asyncio.Event()

    @property
    def ready(self) -> bool:
        return any(member.ready for member in self._members)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        slots = range(self._workspace.settings.workers)
        tasks = [asyncio.create_task(self._keep_worker(slot)) for slot in slots]
        tasks.append(asyncio.create_task(self._keep_leases()))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def wait_for(self, run_id: str, seconds: float) -> Run:
        """The run once it has ended, or as it stands when the time is up."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self._run_ended
            run = await asyncio.to_thread(get_run, self._workspace, run_id)
            if run.finished or (left := deadline - time.monotonic()) <= 0:
                return run
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), min(left, RENEW_SECONDS))

    def wake(self) -> None:
        """Announce a run that is waiting."""
        self._unclaimed += 1
        self._nudge()

    def _nudge(self) -> None:
        """One idle worker is enough. If none is known, any of them may be about to go idle."""
        idle = [member for member in self._members if member.ready and not member.run_id]
        for member in idle[:1] or self._members:
            children.send(member.process)

    async def _keep_worker(self, slot: int) -> None:
        if slot:  # workers that start together all start late
            await self._first_ready.wait()
        while True:
            member = await self._start()
            stopping = True
            try:
                await self._follow(member)
                stopping = False
            finally:
                self._members.remove(member)
                await children.stop(member.process)
                await asyncio.to_thread(self._release, member, stopping)
            self.wake()
            await asyncio.sleep(0 if member.ready else 1)

    async def _start(self) -> Member:
        name = new_id()
        member = Member(name, await children.start("worker", self._workspace.settings, name))
        self._members.append(member)
        return member

    async def _follow(self, member: Member) -> None:
        assert member.process.stdout
        async for line in member.process.stdout:
            if member.run_id:
                ended, self._run_ended = self._run_ended, asyncio.Event()
                ended.set()
            member.ready, member.run_id = True, line.decode().strip() or None
            self._first_ready.set()
            if member.run_id and self._unclaimed > 1:  # several runs may have woken one worker
                self._nudge()
            if member.run_id:
                self._unclaimed = max(self._unclaimed - 1, 0)

    def _release(self, member: Member, blameless: bool) -> None:
        try:
            with self._workspace.database.session() as session:
                queue.release(session, member.name, blameless)
        except Exception:
            logger.exception("Could not release a stopped worker's run; its lease will run out")

    async def _keep_leases(self) -> None:
        """From here, renewing and cancelling work even while a worker is deep in LAPACK."""
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            for member, run_id in [(m, m.run_id) for m in self._members if m.run_id]:
                wanted = await asyncio.to_thread(self._renew, member, run_id)
                if not wanted and member.run_id == run_id:
                    await children.stop(member.process)

    def _renew(self, member: Member, run_id: str) -> bool:
        try:
            with self._workspace.database.session() as session:
                return queue.renew(session, run_id, member.name)
        except Exception:
            logger.exception("Could not renew the lease of run %s", run_id)
            return True
