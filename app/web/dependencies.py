"""What routes ask for by annotation."""

from typing import Annotated

from fastapi import Depends, Request

from app.services.pool import WorkerPool
from app.services.readers import Readers
from app.services.workspace import Workspace


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _pool(request: Request) -> WorkerPool:
    pool: WorkerPool = request.app.state.pool
    return pool


async def _readers(request: Request) -> Readers:
    readers: Readers = request.app.state.readers
    return readers


FileReaders = Annotated[Readers, Depends(_readers)]
CurrentWorkspace = Annotated[Workspace, Depends(_workspace)]
Pool = Annotated[WorkerPool, Depends(_pool)]
