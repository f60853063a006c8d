"""Keeps worker processes warm, wakes them for new runs, and holds each run to its limits.

One worker more than `workers` takes only quick runs, so that long ones cannot hold those up.
"""

import asyncio
import logging
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from app.services import children
from app.services.runs import Run, get_run
from app.services.workspace import Workspace
from app.store import queue
from app.store.schema import new_id

WATCH_SECONDS = 0.25
QUICK_SECONDS = 3.0  # a run that takes longer gives way, if another quick one is waiting

logger = logging.getLogger(__name__)


@dataclass
class Member:
    name: str
    process: Process
    takes_quick_only: bool
    ready: bool = False
    run_id: str | None = None
    started: float = 0.0


class WorkerPool:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._settings = workspace, workspace.settings
        self._members: list[Member] = []
        self._run_ended = asyncio.Event()
        self._first_ready = asyncio.Event()
        self.is_closing: Callable[[], bool] = lambda: False

    @property
    def ready(self) -> bool:
        """With no workers of its own, a server counts on those elsewhere."""
        return not self._settings.workers or any(member.ready for member in self._members)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        slots = range(self._settings.workers and self._settings.workers + 1)
        tasks = [asyncio.create_task(self._keep_worker(slot)) for slot in slots]
        tasks.append(asyncio.create_task(self._keep_watch()))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def see_through(self, run_id: str, seconds: float) -> Run:
        """As `wait_for`, for a run that has just been queued, and so cannot have ended."""
        started = time.monotonic()
        self._wake()
        await _briefly(self._run_ended, seconds)
        return await self.wait_for(run_id, seconds - (time.monotonic() - started))

    async def wait_for(self, run_id: str, seconds: float) -> Run:
        """The run once it has ended, or as it stands when the time is up or the server stops."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self._run_ended
            run = await asyncio.to_thread(get_run, self._workspace, run_id)
            if run.finished or (left := deadline - time.monotonic()) <= 0 or self.is_closing():
                return run
            await _briefly(ended, left)

    def _wake(self) -> None:
        """One idle worker is enough, since each that takes a run wakes the next.

        If none is known to be idle, any of them may be about to be.
        """
        members = sorted(self._members, key=lambda member: member.takes_quick_only)
        idle = [member for member in members if member.ready and not member.run_id]
        for member in idle[:1] if idle and not idle[0].takes_quick_only else members:
            children.send(member.process)

    async def _keep_worker(self, slot: int) -> None:
        if slot:  # workers that start together all start late
            await self._first_ready.wait()
        while True:
            try:
                member = await self._start(takes_quick_only=slot == self._settings.workers)
            except OSError:  # short of memory, processes or files, which may pass
                logger.exception("Could not start a worker")
                await asyncio.sleep(1)
                continue
            stopping = True
            try:
                await self._follow(member)
                stopping = False
            finally:
                self._members.remove(member)
                await children.stop(member.process)
                await asyncio.to_thread(self._release, member, stopping)
            self._announce_end()
            self._wake()
            await asyncio.sleep(0 if member.ready else 1)

    async def _start(self, takes_quick_only: bool) -> Member:
        name, lane = new_id(), "quick" if takes_quick_only else "any"
        process = await children.start("worker", self._settings, name, lane)
        self._members.append(member := Member(name, process, takes_quick_only))
        return member

    async def _follow(self, member: Member) -> None:
        assert member.process.stdout
        async for line in member.process.stdout:
            if member.run_id:
                self._announce_end()
            run_id, _, more = line.decode().strip().partition(" ")
            member.ready, member.run_id, member.started = True, run_id or None, time.monotonic()
            self._first_ready.set()
            if more:
                self._wake()

    def _announce_end(self) -> None:
        ended, self._run_ended = self._run_ended, asyncio.Event()
        ended.set()

    def _release(self, member: Member, blameless: bool) -> None:
        try:
            with self._workspace.database.session() as session:
                queue.release(session, member.name, blameless)
        except Exception:
            logger.exception("Could not release a stopped worker's run; its lease will run out")

    async def _keep_watch(self) -> None:
        """From here, limits, leases and cancelling work even while a worker is deep in LAPACK."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            for member, run_id in [(m, m.run_id) for m in self._members if m.run_id]:
                may_go_on = await asyncio.to_thread(self._may_go_on, member, run_id)
                if not may_go_on and member.run_id == run_id:
                    await children.stop(member.process)

    def _may_go_on(self, member: Member, run_id: str) -> bool:
        seconds = time.monotonic() - member.started
        breach = self._breach(member, seconds)
        try:
            with self._workspace.database.session() as session:
                if breach:
                    logger.warning("Stopped run=%s at a limit", run_id)
                    queue.fail(session, run_id, member.name, breach)
                    return False
                is_overdue = member.takes_quick_only and seconds > QUICK_SECONDS
                if is_overdue and queue.is_waiting(session, quick_only=True):
                    queue.demote(session, run_id, member.name)
                    return False
                return queue.renew(session, run_id, member.name)
        except Exception as fault:  # four times a second, so without a traceback
            logger.warning("Could not renew the lease of run=%s: %s", run_id, type(fault).__name__)
            return breach is None

    def _breach(self, member: Member, seconds: float) -> str | None:
        settings, remedy = self._settings, "use fewer rows, terms, candidates or folds"
        if seconds > settings.max_run_seconds:
            limit = f"{settings.max_run_seconds:g} seconds (LEASTWISE_MAX_RUN_SECONDS)"
            return f"The run takes longer than the limit of {limit}; {remedy}."
        if children.own_memory(member.process.pid) > settings.max_run_bytes:
            limit = f"{settings.max_run_bytes:,} bytes (LEASTWISE_MAX_RUN_BYTES)"
            return f"The run needs more memory than the limit of {limit}; {remedy}."
        return None


async def _briefly(event: asyncio.Event, seconds: float) -> None:
    """A worker elsewhere may have the run, and then no event comes."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), min(seconds, WATCH_SECONDS))
