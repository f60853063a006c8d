"""The home page, and its examples."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse

from app.services.datasets import list_datasets
from app.services.examples import EXAMPLES, start_example
from app.services.names import list_names
from app.services.runs import list_runs
from app.web.dependencies import CurrentWorkspace, HelperPool, Pool
from app.web.rendering import render

router = APIRouter()
RECENT = 10


@router.get("/")
def home(workspace: CurrentWorkspace, datasets: str | None = None) -> HTMLResponse:
    """`datasets` is the cursor of that list."""
    return render(
        "home.html",
        twin="/api/datasets",
        examples=EXAMPLES,
        datasets=list_datasets(workspace, RECENT, datasets),
        runs=list_runs(workspace, RECENT),
        models=list_names(workspace).items,
    )


@router.post("/examples/{name}")
async def example(
    name: str, workspace: CurrentWorkspace, pool: Pool, helpers: HelperPool
) -> RedirectResponse:
    run_id = await start_example(workspace, helpers, name)
    await pool.see_through(run_id, 3)
    return RedirectResponse(f"/runs/{run_id}", status_code=303)
