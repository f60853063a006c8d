"""The home page, and its examples."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse

from app.services.datasets import list_datasets
from app.services.examples import EXAMPLES, start_example
from app.services.runs import list_runs
from app.web.dependencies import CurrentWorkspace, FileReaders, Pool
from app.web.rendering import render

router = APIRouter()
RECENT = 10


@router.get("/")
def home(
    workspace: CurrentWorkspace, datasets: str | None = None, runs: str | None = None
) -> HTMLResponse:
    """`datasets` and `runs` are the cursors of the two lists."""
    return render(
        "home.html",
        twin="/api/datasets",
        examples=EXAMPLES,
        datasets=list_datasets(workspace, RECENT, datasets),
        runs=list_runs(workspace, RECENT, runs),
    )


@router.post("/examples/{name}")
async def example(
    name: str, workspace: CurrentWorkspace, pool: Pool, readers: FileReaders
) -> RedirectResponse:
    run_id = await start_example(workspace, readers, name)
    pool.wake()
    await pool.wait_for(run_id, 3)
    return RedirectResponse(f"/runs/{run_id}", status_code=303)
