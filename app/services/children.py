"""Start and stop this package's helper processes."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from app.settings import Settings


async def start(module: str, settings: Settings, *arguments: str) -> Process:
    """The settings are the first line of its standard input."""
    # -P keeps a folder called `app` in the working directory from shadowing this package.
    command = [sys.executable, "-P", "-m", f"app.services.{module}", *arguments]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=1 << 28)
    send(process, settings.model_dump_json(exclude={"token", "predict_token"}))
    return process


def send(process: Process, line: str = "") -> None:
    if process.stdin and not process.stdin.is_closing():
        process.stdin.write(line.encode() + b"\n")


async def stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
