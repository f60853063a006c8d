"""Errors as RFC 9457 problem documents, or as a page outside the API."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core.spec import Strict
from app.errors import (
    DiskFullError,
    InputError,
    LeastwiseError,
    SpecError,
    is_disk_full,
    suggestion,
)
from app.web.rendering import render
from app.web.request_log import ID_HEADER

SECURITY_HEADERS = {
    # Bokeh sets styles inline. Scripts come only from this server's files.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}

logger = logging.getLogger(__name__)


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/healthz")))


def problem_response(request: Request, fault: LeastwiseError) -> Response:
    title = HTTPStatus(fault.status).phrase
    if not is_api(request):
        return render("error.html", status=fault.status, title=title, detail=fault.detail)
    body = {"type": "about:blank", "title": title, "status": fault.status, "code": fault.code}
    return Response(
        to_json(body | {"detail": fault.detail} | fault.extra),
        status_code=fault.status,
        media_type="application/problem+json",
        headers=HEADERS.get(fault.status),
    )


def install(app: FastAPI) -> None:
    async def handle(request: Request, fault: Exception) -> Response:
        ours = _as_ours(fault)
        if isinstance(fault, OSError) and not is_disk_full(fault):  # uvicorn logs any other kind
            logger.error("The request failed", exc_info=fault)
        response = problem_response(request, ours)
        response.headers.update(getattr(fault, "headers", None) or {})
        response.headers.update(SECURITY_HEADERS)  # a 500 passes through no middleware
        if request_id := request.scope.get("request_id"):
            response.headers[ID_HEADER] = request_id
        return response

    expected = LeastwiseError, RequestValidationError, HTTPException, ClientDisconnect, OSError
    for kind in *expected, Exception:
        app.add_exception_handler(kind, handle)


def _as_ours(fault: BaseException) -> LeastwiseError:
    if isinstance(fault, LeastwiseError):
        return fault
    if isinstance(fault, RequestValidationError):
        return _explain(fault.errors()[0])
    if isinstance(fault, OSError) and is_disk_full(fault):
        return DiskFullError()
    if isinstance(fault, ClientDisconnect):
        return InputError("The request ended early.")
    if not isinstance(fault, HTTPException):
        return LeastwiseError("Something went wrong inside the server; its log has the details.")
    if isinstance(fault.__cause__, LeastwiseError):  # FastAPI wraps what reading a body raises
        return fault.__cause__
    if fault.status_code == 400:
        return InputError(fault.detail)
    error = LeastwiseError(f"{fault.detail}.")
    error.status, error.code = fault.status_code, HTTPStatus(fault.status_code).name.lower()
    return error


def _explain(error: Mapping[str, Any]) -> LeastwiseError:
    """Pydantic's first complaint, with the field spelled as the user wrote it."""
    place = [part for part in error["loc"][1:] if not str(part).startswith("<")]
    for position, part in enumerate(place[:-2]):
        if part in {"cv", "solver"}:
            del place[position + 1]  # its kind, which is no field
            break
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place)[1:] or "body"
    if error["type"] == "extra_forbidden":
        models = Strict.__subclasses__()
        known = {own.alias or name for model in models for name, own in model.model_fields.items()}
        if place == ["name"]:
            return SpecError(field, "put it in the query, as in `?name=…`")
        remedy = suggestion(place[-1], known - {place[-1]})
        return SpecError(field, f"no such field; {remedy if '?' in remedy else 'remove it'}")
    if error["type"] == "missing":
        return SpecError(field, "this is required")
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"].startswith("union_tag"):
        kinds = "a `kind` of kfold, loo, column, group or time"
        methods = "a `method` of exact, guess, grid, coordinate, gradient, sgd, adagrad or adam"
        message = f"should have {kinds if field == 'cv' else methods}"
    return SpecError(field, f"{message}, not {error['input']!a:.80}")
