"""A run's page: its losses, its verdict, and one open candidate."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from app.services.models import describe_candidate, open_candidate
from app.services.plots import fit_scatter
from app.services.runs import Run, get_run
from app.services.workspace import Workspace
from app.web.dependencies import CurrentWorkspace
from app.web.measures import MEASURES, PART_NAMES, MeasureName
from app.web.rendering import render
from app.web.slices import Slices

router = APIRouter()


@router.get("/runs/{run_id}")
def run_page(
    workspace: CurrentWorkspace,
    run_id: str,
    candidate: Annotated[int | None, Query(ge=0)] = None,
    measure: MeasureName = "rmse",
    x: str | None = None,
) -> HTMLResponse:
    run = get_run(workspace, run_id)
    twin = f"/api/runs/{run.id}"
    if run.status != "done":
        return render("run_waiting.html", twin=twin, run=run)
    index = candidate if candidate is not None else run.selected or 0
    return render("run.html", twin=twin, run=run, **_explorer(workspace, run, index, measure, x))


def _explorer(
    workspace: Workspace, run: Run, index: int, measure: MeasureName, x: str | None
) -> dict[str, Any]:
    from app.web.charts.loss import LossCharts
    from app.web.charts.paths import path_chart
    from app.web.charts.scatter import scatter_chart

    opened, slices = open_candidate(workspace, run.id, index), Slices(run, index)
    model, scatter, paths = opened.model, None, None
    if model:
        scatter = fit_scatter(workspace, run, model, opened.position, x)
        if "lambda" in slices.swept and len(model.strengths) > 1:
            paths = path_chart(model, opened.position)
    return {
        "slices": slices,
        "detail": describe_candidate(opened),
        "measures": MEASURES,
        "measure": measure,
        "parts": {
            p: name for p, name in PART_NAMES.items() if p == "train" or getattr(run.spec, p)
        },
        "loss_charts": LossCharts(slices, MEASURES[measure]).all(),
        "fit_chart": scatter and scatter_chart(scatter, "Fitted curve"),
        "path_chart": paths,
        "inputs": [own.name for own in model.inputs] if model else [],
        "x": scatter and scatter.x_name,
        "refitted": bool(model and model.scored),
    }
