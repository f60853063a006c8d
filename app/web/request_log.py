"""Give each request an id, and log one line when it ends."""

import logging
import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.logs import CONCERNING

ID_HEADER = "X-Request-ID"

logger = logging.getLogger(__name__)


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/healthz":
            return await self.app(scope, receive, send)
        request_id, started, status = secrets.token_hex(6), time.perf_counter(), 500
        CONCERNING.set(f"request={request_id}")
        scope["request_id"] = request_id

        async def send_named(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[ID_HEADER] = request_id
            await send(message)

        try:
            return await self.app(scope, receive, send_named)
        finally:
            # A query, or a path that leads nowhere, could hold anything.
            path = ascii(scope["path"])[1:-1] if status < 400 else _route_of(scope)
            milliseconds = 1000 * (time.perf_counter() - started)
            logger.info("%s %s %d %.0f ms", scope["method"], path, status, milliseconds)


def _route_of(scope: Scope) -> str:
    """The path, with its parameters' names in place of what was sent."""
    if "route" not in scope:
        return "-"
    names = {str(value): f"{{{name}}}" for name, value in scope.get("path_params", {}).items()}
    return "/".join(names.get(part.removesuffix(".csv"), part) for part in scope["path"].split("/"))
