"""The JSON API."""

from fastapi import APIRouter

from app.errors import NotReadyError
from app.web.api import datasets, predictions, runs
from app.web.dependencies import Pool

router = APIRouter()
router.include_router(datasets.router, prefix="/api/datasets", tags=["datasets"])
router.include_router(runs.router, prefix="/api/runs", tags=["runs"])
router.include_router(predictions.router, prefix="/api/runs", tags=["predictions"])


@router.get("/healthz")
async def health(pool: Pool) -> dict[str, str]:
    """200 once fits can run."""
    if not pool.ready:
        raise NotReadyError("No worker is ready yet; try again in a moment.")
    return {"status": "ok"}
