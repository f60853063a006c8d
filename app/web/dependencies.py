"""What routes ask for by annotation."""

from typing import Annotated

from fastapi import Depends, Query, Request

from app.services.helpers import Helpers
from app.services.pool import WorkerPool
from app.services.workspace import Workspace


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _pool(request: Request) -> WorkerPool:
    pool: WorkerPool = request.app.state.pool
    return pool


async def _helpers(request: Request) -> Helpers:
    helpers: Helpers = request.app.state.helpers
    return helpers


HelperPool = Annotated[Helpers, Depends(_helpers)]
CurrentWorkspace = Annotated[Workspace, Depends(_workspace)]
Pool = Annotated[WorkerPool, Depends(_pool)]
CandidateIndex = Annotated[int | None, Query(ge=0, description="By default, the selected one.")]
Search = Annotated[
    str, Query(max_length=200, description="Words in the name, dataset or formulas.")
]
