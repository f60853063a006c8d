"""Routes that judge runs, and give their tables. Each takes the selected candidate by default."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.core.checks.diagnostics import Diagnostics
from app.core.checks.learning_curve import LearningCurve
from app.services import calibration, checking
from app.services.calibration import Recovery
from app.services.comparison import Comparison, compare
from app.services.models import open_candidate
from app.services.sheets import SheetName, write_sheet
from app.services.uploads import new_upload
from app.web.api.downloads import attachment, csv_download
from app.web.dependencies import CandidateIndex, CurrentWorkspace, HelperPool

router = APIRouter(prefix="/api", tags=["judging a model"])


@router.get("/runs/{run_id}/diagnostics")
async def diagnostics(
    helpers: HelperPool,
    run_id: str,
    inputs: Annotated[list[str], Query(alias="input", default_factory=list)],
    candidate: CandidateIndex = None,
) -> Diagnostics:
    """Residuals, influence, held-out predictions, errors by category, effects and findings."""
    return await checking.diagnose(helpers, run_id, candidate, inputs)


@router.get("/runs/{run_id}/learning_curve")
async def learning_curve(
    helpers: HelperPool, run_id: str, candidate: CandidateIndex = None
) -> LearningCurve:
    return await checking.learning_curve(helpers, run_id, candidate)


@router.get("/runs/{run_id}/recovery")
def recovery(
    workspace: CurrentWorkspace, run_id: str, candidate: CandidateIndex = None
) -> Recovery:
    """Each row's input, read back off the curve from its response."""
    return calibration.recovery(workspace, open_candidate(workspace, run_id, candidate))


@router.get("/runs/{run_id}/tables/{name}.csv", response_class=Response)
async def table(
    workspace: CurrentWorkspace,
    helpers: HelperPool,
    run_id: str,
    name: SheetName,
    candidate: CandidateIndex = None,
) -> Response:
    with new_upload(workspace) as scratch:
        await write_sheet(workspace, helpers, run_id, candidate, name, scratch.original)
        return csv_download(scratch.original, attachment(f"{name}.csv"))


@router.get("/comparison")
def comparison(workspace: CurrentWorkspace, run: Annotated[list[str], Query()]) -> Comparison:
    """The selected candidates of two or more runs, and whether their scores can be compared."""
    return compare(workspace, run)
