"""Routes whose body is JSON, whatever content type the client names."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from app.core.spec import Strict
from app.errors import InputError

Body = TypeVar("Body", bound=Strict)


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
    with _faults_in("body"):
        return model.model_validate(defaults | given if isinstance(given, dict) else given)


def read_query(request: Request, model: type[Body]) -> Body:
    """FastAPI's own reading of a large query model would take longer than a prediction."""
    with _faults_in("query"):
        return model.from_pairs(request.query_params.multi_items())


@contextmanager
def _faults_in(place: str) -> Iterator[None]:
    try:
        yield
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
