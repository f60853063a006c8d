"""The JSON API."""

from fastapi import APIRouter

from app.core.equations.catalogue import CatalogueEntry, catalogue
from app.core.formula.tree import quote
from app.errors import NotReadyError
from app.services.datasets import get_dataset
from app.services.workspace import Listing
from app.web.api import checks, datasets, names, predictions, runs
from app.web.dependencies import CurrentWorkspace, Pool

router = APIRouter()
router.include_router(predictions.router)  # first, since routes are tried in order
router.include_router(datasets.router, prefix="/api/datasets", tags=["datasets"])
router.include_router(runs.router, prefix="/api/runs", tags=["runs"])
router.include_router(checks.router)
router.include_router(names.router)


@router.get("/api/equations", tags=["runs"])
def equations(
    workspace: CurrentWorkspace, x: str = "x", y: str = "y", dataset: str | None = None
) -> Listing[CatalogueEntry]:
    """Common equations in these columns, with parameters named unlike any of the dataset's."""
    columns = [own.name for own in get_dataset(workspace, dataset).columns] if dataset else []
    return Listing(items=catalogue(quote(x), quote(y), {x, y, *columns}), next=None)


@router.get("/healthz")
async def health(pool: Pool) -> dict[str, str]:
    """200 once fits can run."""
    if not pool.ready:
        raise NotReadyError("No worker is ready yet; try again in a moment.")
    return {"status": "ok"}
