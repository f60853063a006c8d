"""The pages. Those with charts import them on first use, so that the server starts quickly."""

from fastapi import APIRouter

from app.web.pages import dataset, home, run, signin

router = APIRouter(include_in_schema=False)
for page in home, dataset, run, signin:
    router.include_router(page.router)
