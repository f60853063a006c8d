"""Start and stop this package's helper processes."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress


async def start(module: str, *arguments: str) -> Process:
    # -P keeps a folder called `app` in the working directory from shadowing this package.
    command = [sys.executable, "-P", "-m", f"app.services.{module}", *arguments]
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=1 << 28)


def send(process: Process, line: str = "") -> None:
    if process.stdin and not process.stdin.is_closing():
        process.stdin.write(line.encode() + b"\n")


async def stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
