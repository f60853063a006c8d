"""A run's page: its losses, its verdict, and one open candidate."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from app.core.model import LinearModel
from app.core.spec import RunSpec
from app.services.hands_on import MOST_PARAMETERS, Bench
from app.services.models import CandidateDetail, describe_candidate, open_candidate
from app.services.plots import fit_scatter, open_rows
from app.services.runs import get_run
from app.web.dependencies import CurrentWorkspace
from app.web.measures import MEASURES, PART_NAMES, MeasureName
from app.web.rendering import render
from app.web.slices import Slices

router = APIRouter()
STOPS = {
    "converged": "converged",
    "tolerance": "within tolerance",
    "exhausted": "all tried",
    "max_steps": "out of steps",
    "diverged": "diverged",
}


@router.get("/runs/{run_id}")
def run_page(
    workspace: CurrentWorkspace,
    run_id: str,
    candidate: Annotated[int | None, Query(ge=0)] = None,
    measure: MeasureName = "rmse",
    x: str | None = None,
    hands_on: bool = False,
    p: str | None = None,
    q: str | None = None,
) -> HTMLResponse:
    """`x` is the input across the curve's chart; `p` and `q` are the loss surface's parameters."""
    run = get_run(workspace, run_id)
    twin = f"/api/runs/{run.id}"
    if run.status != "done":
        return render("run_waiting.html", twin=twin, run=run)
    from app.web.charts.loss import LossCharts
    from app.web.charts.paths import path_chart
    from app.web.charts.scatter import scatter_chart

    index = candidate if candidate is not None else run.selected or 0
    opened, slices = open_candidate(workspace, run.id, index), Slices(run, index)
    model, detail = opened.model, describe_candidate(opened)
    rows = model and open_rows(workspace, run, model)
    scatter = fit_scatter(rows, model, opened.position, x) if model and rows else None
    has_paths = isinstance(model, LinearModel) and len(model.strengths) > 1
    can_try = model and rows and len(model.names) <= MOST_PARAMETERS
    hands = None
    if model and rows and can_try and (hands_on or model.solvers):
        hands = _hands_on(
            Bench(rows, model, opened.position), detail, scatter and scatter.x_name, [p, q]
        )
    return render(
        "run.html",
        twin=twin,
        run=run,
        slices=slices,
        detail=detail,
        measures=MEASURES,
        measure=measure,
        parts={k: name for k, name in PART_NAMES.items() if k == "train" or getattr(run.spec, k)},
        loss_charts=LossCharts(slices, MEASURES[measure]).all(),
        fit_chart=scatter and scatter_chart(scatter, "Fitted curve"),
        path_chart=path_chart(model, opened.position)
        if isinstance(model, LinearModel) and has_paths
        else None,
        inputs=[own.name for own in model.inputs] if model else [],
        x=scatter and scatter.x_name,
        refitted=bool(model and model.scored),
        can_try=bool(can_try),
        hands=hands,
        stops=STOPS,
    )


def _hands_on(
    bench: Bench, detail: CandidateDetail, x: Any, pair: list[str | None]
) -> dict[str, Any]:
    from app.web.charts.scatter import scatter_chart
    from app.web.charts.search import SearchCharts

    assert detail.solver
    model, solver = bench.model, RunSpec.model_validate(detail.spec).solver
    search, scatter = SearchCharts(bench, solver, detail.solver), bench.scatter(bench.fitted, x)
    chosen = [
        own if own in model.names else usual
        for own, usual in zip(pair, search.default_pair(), strict=False)
    ]
    lowest = float(bench.sse(search.optimum[None])[0])
    return {
        "names": [model.names[i] for i in model.written_order],
        "pair": chosen,
        "charts": search.all([name for name in chosen if name]),
        "curve": scatter and scatter_chart(scatter, "Try it by hand"),
        "sliders": [
            (model.names[i], bench.fitted[i], *search.windows[i]) for i in model.written_order
        ],
        "tolerance": getattr(solver, "tolerance", None) or 1.1 * lowest,
        "scale": model.target if model.transform.steps else None,
        "sample": bench.block.size * bench.is_sample,
    }
