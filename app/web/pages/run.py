"""A run's page: its verdict, its findings, and one open candidate under one of four tabs."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from app.core.checks.findings import CODES
from app.core.formula.tree import quote
from app.errors import NotFoundError
from app.services.datasets import get_dataset
from app.services.models import OpenCandidate, describe_candidate, open_candidate
from app.services.runs import Run, get_run
from app.services.workspace import Workspace
from app.web.api.downloads import attachment
from app.web.assets import inline_assets
from app.web.commands import repeating
from app.web.dependencies import CandidateIndex, CurrentWorkspace, HelperPool
from app.web.pages.check_tab import check_tab
from app.web.pages.result_tab import result_tab
from app.web.pages.use_tab import use_tab
from app.web.pages.view import TABS, View
from app.web.rendering import render
from app.web.slices import Slices

router = APIRouter()
report_router = APIRouter(tags=["judging a model"])


@router.get("/runs/{run_id}")
async def run_page(
    request: Request,
    workspace: CurrentWorkspace,
    helpers: HelperPool,
    run_id: str,
    view: Annotated[View, Query()],
) -> HTMLResponse:
    run = await asyncio.to_thread(get_run, workspace, run_id)
    twin, command = f"/api/runs/{run.id}", repeating(request, run.spec)
    is_editable = run.finished and (view.tab == "edit" or run.status != "done")
    terms = await asyncio.to_thread(_column_terms, workspace, run) if is_editable else []
    page = partial(render, twin=twin, command=command, terms=terms)
    if run.status != "done":
        return page("run_waiting.html", run=run)
    opened, values = await asyncio.to_thread(_open, workspace, run, view)
    if view.tab == "result":
        values |= await asyncio.to_thread(
            result_tab, workspace, run, opened, values["detail"], view
        )
    elif view.tab == "check":
        values |= await check_tab(helpers, opened, view)
    elif view.tab == "use":
        values |= await asyncio.to_thread(use_tab, request, workspace, opened)
    return await asyncio.to_thread(page, "run.html", **values)


@report_router.get("/api/runs/{run_id}/report", response_class=HTMLResponse)
async def report(
    request: Request,
    workspace: CurrentWorkspace,
    helpers: HelperPool,
    run_id: str,
    candidate: CandidateIndex = None,
) -> HTMLResponse:
    """One file with the result and its checks, which opens with no server."""
    run, view = await asyncio.to_thread(get_run, workspace, run_id), View(candidate=candidate)
    opened, values = await asyncio.to_thread(_open, workspace, run, view)
    values |= await asyncio.to_thread(result_tab, workspace, run, opened, values["detail"], view)
    values |= await check_tab(helpers, opened, view, most_inputs=8)
    values |= {"report": True, "command": repeating(request, run.spec)}
    page = await asyncio.to_thread(render, "report.html", assets=inline_assets(), **values)
    page.headers.update(attachment("report.html"))
    return page


def _column_terms(workspace: Workspace, run: Run) -> list[str]:
    try:
        return [quote(own.name) for own in get_dataset(workspace, run.spec.dataset).columns]
    except NotFoundError:
        return []


def _open(workspace: Workspace, run: Run, view: View) -> tuple[OpenCandidate, dict[str, Any]]:
    index = view.candidate if view.candidate is not None else run.selected or 0
    opened = open_candidate(workspace, run.id, index)
    return opened, {
        "run": run,
        "view": view,
        "tabs": TABS,
        "report": False,
        "slices": Slices(run, index),
        "detail": describe_candidate(opened),
        "finding_codes": CODES,
    }
