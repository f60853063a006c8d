"""Routes under /api/runs."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field

from app.core.spec import RunSpec, Strict
from app.services import models, runs
from app.services.hands_on import Trial, TrialRequest, try_parameters
from app.services.models import CandidateDetail
from app.services.runs import Run, RunHeader
from app.services.workspace import Listing
from app.web.api.json_route import JsonRoute
from app.web.commands import repeating
from app.web.dependencies import CurrentWorkspace, Pool, Search

router = APIRouter(route_class=JsonRoute)

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the run to end.")]
LONGEST_NAME = 200


class Renaming(Strict):
    name: str | None = Field(max_length=LONGEST_NAME)


@router.post("", status_code=201, responses={202: {"model": Run}})
async def create_run(
    spec: RunSpec,
    response: Response,
    workspace: CurrentWorkspace,
    pool: Pool,
    wait: Wait = 30,
    name: Annotated[str | None, Query(max_length=LONGEST_NAME)] = None,
) -> Run:
    """201 if the run ends within the wait, else 202."""
    run_id = await asyncio.to_thread(runs.submit_run, workspace, spec, name)
    run = await pool.see_through(run_id, wait)
    response.status_code = 201 if run.finished else 202
    response.headers["Location"] = f"/api/runs/{run_id}"
    return run


@router.get("")
def list_runs(
    workspace: CurrentWorkspace,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
    dataset: str | None = None,
    q: Search = "",
) -> Listing[RunHeader]:
    """Runs without their candidates."""
    return runs.list_runs(workspace, limit, cursor, dataset, q)


@router.get("/{run_id}")
async def get_run(run_id: str, pool: Pool, wait: Wait = 0) -> Run:
    return await pool.wait_for(run_id, wait)


@router.delete("/{run_id}", status_code=204)
def delete_run(workspace: CurrentWorkspace, run_id: str, force: bool = False) -> None:
    """409 if a named model uses the run, unless `force` deletes that name too."""
    runs.delete_run(workspace, run_id, force)


@router.patch("/{run_id}")
def rename_run(workspace: CurrentWorkspace, run_id: str, change: Renaming) -> RunHeader:
    return runs.rename_run(workspace, run_id, change.name)


@router.get("/{run_id}/curl", response_class=PlainTextResponse)
def repeating_command(request: Request, workspace: CurrentWorkspace, run_id: str) -> str:
    """The shell command that repeats the run."""
    return repeating(request, runs.get_header(workspace, run_id).spec) + "\n"


@router.post("/{run_id}/cancel")
def cancel_run(workspace: CurrentWorkspace, run_id: str) -> Run:
    return runs.cancel_run(workspace, run_id)


@router.post("/{run_id}/try")
def try_by_hand(workspace: CurrentWorkspace, run_id: str, request: TrialRequest) -> Trial:
    """The training SSE and the curves for other values of a candidate's parameters."""
    return try_parameters(workspace, run_id, request)


@router.get("/{run_id}/candidates/{index}")
def get_candidate(workspace: CurrentWorkspace, run_id: str, index: int) -> CandidateDetail:
    return models.describe_candidate(models.open_candidate(workspace, run_id, index))
