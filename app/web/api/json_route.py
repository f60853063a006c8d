"""Routes whose body is JSON, whatever content type the client names."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from app.errors import InputError


class JsonRequest(Request):
    async def json(self) -> Any:
        # Unlike `json.loads`, this parser bounds nesting and refuses text that is not Unicode.
        try:
            return from_json(await self.body())
        except ValueError as fault:
            raise InputError(f"The body is not valid JSON: {fault}.") from None


class JsonRoute(APIRoute):
    """`curl -d` calls its body a form. It is the Origin check that stops other sites."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handler(JsonRequest(request.scope, request.receive))

        return handle
