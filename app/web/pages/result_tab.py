"""The tab with a run's losses, and the open candidate's curve and coefficients."""

from typing import Any

from app.core.model import LinearModel
from app.core.spec import RunSpec
from app.services.hands_on import MOST_PARAMETERS, Bench
from app.services.models import CandidateDetail, OpenCandidate
from app.services.plots import fit_scatter, open_rows
from app.services.runs import Run
from app.services.workspace import Workspace
from app.web.charts.loss import LossCharts
from app.web.charts.paths import path_chart
from app.web.charts.scatter import scatter_chart
from app.web.charts.solvers import SolverCharts
from app.web.measures import MEASURES, PART_NAMES
from app.web.pages.view import View
from app.web.slices import Slices

STOPS = {
    "converged": "converged",
    "tolerance": "within tolerance",
    "exhausted": "all tried",
    "max_steps": "out of steps",
    "diverged": "diverged",
}


def result_tab(
    workspace: Workspace, run: Run, opened: OpenCandidate, detail: CandidateDetail, view: View
) -> dict[str, Any]:
    model, paths, hands = opened.model, None, None
    rows = model and open_rows(workspace, run, model)
    scatter = fit_scatter(rows, model, opened.position, view.x) if model and rows else None
    if isinstance(model, LinearModel) and len(model.strengths) > 1:
        paths = path_chart(model, opened.position)
    can_try = model and rows and len(model.names) <= MOST_PARAMETERS
    if model and rows and can_try and (view.hands_on or model.solvers):
        bench = Bench(rows, model, opened.position)
        hands = _hands_on(bench, detail, scatter and scatter.x_name, [view.p, view.q])
    return {
        "measures": MEASURES,
        "measure": view.measure,
        "parts": {
            k: name for k, name in PART_NAMES.items() if k == "train" or getattr(run.spec, k)
        },
        "loss_charts": LossCharts(Slices(run, opened.index), MEASURES[view.measure]).all(),
        "fit_chart": scatter and scatter_chart(scatter, "Fitted curve"),
        "path_chart": paths,
        "inputs": [own.name for own in model.inputs] if model else [],
        "x": scatter and scatter.x_name,
        "refitted": bool(model and model.scored),
        "can_try": bool(can_try),
        "hands": hands,
        "stops": STOPS,
    }


def _hands_on(
    bench: Bench, detail: CandidateDetail, x: Any, pair: list[str | None]
) -> dict[str, Any]:
    assert detail.solver
    model, solver = bench.model, RunSpec.model_validate(detail.spec).solver
    search, scatter = SolverCharts(bench, solver, detail.solver), bench.scatter(bench.fitted, x)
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
