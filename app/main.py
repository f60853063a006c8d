"""Assemble the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from app.services.pool import WorkerPool
from app.services.readers import Readers
from app.services.workspace import Workspace
from app.settings import Settings, is_loopback
from app.web import assets, problems
from app.web.api import router as api_router
from app.web.guards import Guard
from app.web.pages import router as pages_router


def create_app(settings: Settings) -> FastAPI:
    if settings.token is None and not is_loopback(settings.host):
        raise ValueError(f"listening on {settings.host} needs a token")
    workspace = Workspace(settings)
    workspace.prepare()
    pool, readers = WorkerPool(workspace), Readers(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with pool.running(), readers.running():
            yield
        workspace.database.close()

    app = FastAPI(
        title="Leastwise",
        version=version("leastwise"),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of FastAPI's viewers load their code from other sites
        redoc_url=None,
    )
    app.state.workspace, app.state.pool, app.state.readers = workspace, pool, readers
    app.include_router(api_router)
    app.include_router(pages_router)
    assets.mount(app)
    problems.install(app)
    app.add_middleware(Guard, settings=settings)
    return app
