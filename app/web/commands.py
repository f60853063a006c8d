"""Shell commands that repeat what a page did."""

import json
import shlex
from typing import Any

from fastapi import Request

from app.core.spec import RunSpec


def repeating(request: Request, spec: RunSpec) -> str:
    """`test` and `cv` are always stated, since their defaults depend on the data."""
    stated = {*spec.model_dump(exclude_defaults=True), "test", "cv"}
    return curl(request, "/api/runs", spec.model_dump(include=stated))


def curl(request: Request, path: str, body: Any, method: str = "POST") -> str:
    """The token is named, and never shown."""
    settings = request.app.state.workspace.settings
    address = shlex.quote(f"{(settings.public_url or str(request.base_url)).rstrip('/')}{path}")
    has_token = settings.token is not None
    header = ' -H "Authorization: Bearer $LEASTWISE_TOKEN"' * has_token
    verb = "" if method == ("GET" if body is None else "POST") else f" -X {method}"
    data = "" if body is None else f" -d {shlex.quote(json.dumps(body, ensure_ascii=False))}"
    return f"curl {address}{header}{verb}{data}"
