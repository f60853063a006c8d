"""The list of runs, and the page that compares some of them."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from app.services.comparison import compare
from app.services.runs import Run, list_runs
from app.web.charts.loss import LossCharts
from app.web.dependencies import CurrentWorkspace, Search
from app.web.measures import MEASURES, PART_NAMES
from app.web.rendering import headline, render
from app.web.slices import Slices

router = APIRouter()
PAGE = 30
NONE_OPEN = -1


@router.get("/runs")
def runs_page(
    workspace: CurrentWorkspace,
    q: Search = "",
    dataset: str | None = None,
    cursor: str | None = None,
) -> HTMLResponse:
    query = {"q": q} | ({"dataset": dataset} if dataset else {})
    runs = list_runs(workspace, PAGE, cursor, dataset, q)
    return render("runs.html", twin=f"/api/runs?{urlencode(query)}", runs=runs, query=query)


@router.get("/compare")
def compare_page(
    workspace: CurrentWorkspace, run: Annotated[list[str], Query(default_factory=list)]
) -> HTMLResponse:
    found = compare(workspace, run)
    # The loss chart draws a run, so give it one that has each entrant as a formula.
    candidates = [
        own.candidate.model_copy(
            update={"item": item, "settings": {}, "diagnosis": None, "step": None}
        )
        for item, own in enumerate(found.entrants)
    ]
    joined = Run(**dict(found.entrants[0].run) | {"selected": None}, candidates=candidates)
    titles = [own.run.name or headline(own.run.spec) for own in found.entrants]
    charts = LossCharts(
        Slices(joined, NONE_OPEN), MEASURES["rmse"], [own.run.name for own in found.entrants]
    )
    return render(
        "compare.html",
        twin=f"/api/comparison?{urlencode({'run': run}, doseq=True)}",
        found=found,
        titles=titles,
        parts=PART_NAMES,
        chart=charts.by_formula(list(range(len(candidates))), "Loss by run"),
    )
