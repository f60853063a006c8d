"""Assemble the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from app.services.helpers import Helpers
from app.services.pool import WorkerPool
from app.services.workspace import Workspace
from app.settings import Settings
from app.web import assets, problems
from app.web.addresses import Prefix
from app.web.api import router as api_router
from app.web.guards import Guard
from app.web.pages import router as pages_router
from app.web.request_log import RequestLog


def create_app(settings: Settings) -> FastAPI:
    if settings.token is None and settings.needs_token:
        raise ValueError("these settings need a token")
    workspace = Workspace(settings)
    workspace.prepare()
    pool, helpers = WorkerPool(workspace), Helpers(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with threadpool_limits(1):  # BLAS would start a thread for each core of the host
            async with pool.running(), helpers.running():
                yield
        workspace.database.close()

    app = FastAPI(
        title="Leastwise",
        version=version("leastwise"),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of FastAPI's viewers load their code from other sites
        redoc_url=None,
        redirect_slashes=False,  # its address would be wrong behind a proxy
        servers=[{"url": settings.public_url}] if settings.public_url else None,
    )
    app.state.workspace, app.state.pool, app.state.helpers = workspace, pool, helpers
    app.include_router(api_router)
    app.include_router(pages_router)
    assets.mount(app)
    problems.install(app)
    app.add_middleware(Guard, settings=settings)
    app.add_middleware(RequestLog)
    if settings.public.path:
        app.add_middleware(Prefix, prefix=settings.public.path)
    return app
