"""The pages."""

from fastapi import APIRouter

from app.web.pages import dataset, home, reference, run, runs, signin

router = APIRouter()
for page in home, dataset, reference, run, runs, signin:
    router.include_router(page.router, include_in_schema=False)
router.include_router(run.report_router)
