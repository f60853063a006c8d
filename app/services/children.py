"""Start and stop this package's child processes, and what each does first."""

import asyncio
import gc
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

import psutil

from app.logs import start_logging
from app.settings import Settings

RETIRE_BYTES = 400_000_000  # a child that has grown past this is replaced, to free its memory
# Or glibc would return each block's memory to the system, and fault it in again for the next.
KEEP_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}


async def start(module: str, settings: Settings, *arguments: str) -> Process:
    """The settings are the first line of its standard input."""
    # -P keeps a folder called `app` in the working directory from shadowing this package.
    command = [sys.executable, "-P", "-m", f"app.services.{module}", *arguments]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, limit=1 << 28, env=KEEP_BLOCKS | os.environ
    )
    given = settings.model_dump(mode="json") | dict.fromkeys(["token", "predict_token"])
    url = settings.database_url and settings.database_url.get_secret_value()
    send(process, json.dumps(given | {"database_url": url}))
    return process


def begin() -> Settings:
    """For the child. A signal to the whole group is for its parent, which then stops it."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    settings = Settings(**json.loads(sys.stdin.buffer.readline()))
    start_logging(settings.log_level)
    gc.freeze()  # or each full collection would spend 50 ms on what was imported
    return settings


def send(process: Process, line: str = "") -> None:
    if process.stdin and not process.stdin.is_closing():
        process.stdin.write(line.encode() + b"\n")


async def stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()


def own_memory(pid: int) -> int:
    """Resident bytes, less mapped files, which the system can take back at any time."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
