"""The tab that judges a candidate by its rows."""

import asyncio
from typing import Any

from app.core.checks.diagnostics import Diagnostics
from app.core.checks.effects import by_importance
from app.core.checks.learning_curve import LearningCurve
from app.core.model import AnyModel
from app.errors import LeastwiseError
from app.services.checking import diagnose, learning_curve
from app.services.helpers import Helpers
from app.services.models import OpenCandidate
from app.web.charts.diagnostics import DiagnosticCharts
from app.web.charts.learning import learning_chart
from app.web.pages.view import View

QUICK_CELLS = 200_000  # a larger fit's learning curve waits until it is asked for


async def check_tab(
    helpers: Helpers, opened: OpenCandidate, view: View, most_inputs: int = 3
) -> dict[str, Any]:
    found = curve = None
    try:
        model = opened.require_model()
        names = [own.name for own in by_importance(model, opened.position)]
        drawn = [view.input] if view.input in names else names[:most_inputs]
        found = await diagnose(helpers, opened.run_id, opened.index, [str(own) for own in drawn])
        width = len(model.names)
        if view.learning or max(found.n, width**2) * width <= QUICK_CELLS:
            curve = await learning_curve(helpers, opened.run_id, opened.index)
        problem = None
    except LeastwiseError as fault:
        problem = fault.detail
    if found is None:
        return {"checks": None, "check_problem": problem}
    charts = await asyncio.to_thread(_charts, found, curve, model)
    return charts | {
        "checks": found,
        "check_problem": problem,
        "other_inputs": names if len(names) > most_inputs else [],
    }


def _charts(found: Diagnostics, curve: LearningCurve | None, model: AnyModel) -> dict[str, Any]:
    charts = DiagnosticCharts(
        found, model.transform.response.replace("`", ""), len(model.inputs) > 1
    )
    return {
        "overall_charts": charts.overall(),
        "input_charts": charts.by_input(),
        "curve": curve,
        "learning_chart": curve and learning_chart(curve),
    }
