"""Routes whose body is JSON, whatever content type the client names."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from app.errors import InputError

Body = TypeVar("Body", bound=BaseModel)


class JsonRequest(Request):
    async def json(self) -> Any:
        # Unlike `json.loads`, this parser bounds nesting and refuses text that is not Unicode.
        try:
            return from_json(await self.body())
        except ValueError as fault:
            raise InputError(f"The body is not valid JSON: {fault}.") from None


async def read_body(request: Request, model: type[Body], defaults: dict[str, Any]) -> Body:
    """For a route that also takes other bodies, and so cannot declare this one."""
    given = await JsonRequest(request.scope, request.receive).json()
    return _validated(model, defaults | given if isinstance(given, dict) else given, "body")


def read_query(request: Request, model: type[Body]) -> Body:
    """FastAPI's own reading of a large query model would take longer than a prediction."""
    query = request.query_params
    lists = {name for name in query if isinstance(getattr(model(), name, None), list)}
    given = {name: query.getlist(name) if name in lists else query[name] for name in query}
    return _validated(model, given, "query")


def _validated(model: type[Body], given: Any, place: str) -> Body:
    try:
        return model.model_validate(given)
    except ValidationError as fault:
        errors = [error | {"loc": (place, *error["loc"])} for error in fault.errors()]
        raise RequestValidationError(errors) from None


class JsonRoute(APIRoute):
    """`curl -d` calls its body a form. It is the Origin check that stops other sites."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handler(JsonRequest(request.scope, request.receive))

        return handle
