"""Lets a browser exchange the token for a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response

from app.web.dependencies import CurrentWorkspace
from app.web.guards import COOKIE, same_secret, session_value
from app.web.rendering import render

router = APIRouter()
Destination = Annotated[str, Query(alias="next")]
SESSION_SECONDS = 30 * 24 * 3600


@router.get("/signin")
def form(workspace: CurrentWorkspace) -> Response:
    if workspace.settings.token is None:
        return RedirectResponse("/", status_code=303)
    return render("signin.html", refused=False)


@router.post("/signin")
def sign_in(
    request: Request,
    workspace: CurrentWorkspace,
    token: Annotated[str, Form()] = "",
    destination: Destination = "/",
) -> Response:
    secret = workspace.settings.token
    if secret is None or not same_secret(token.strip(), secret.get_secret_value()):
        return render("signin.html", status=401, refused=True)
    is_ours = re.fullmatch(r"/(\w[\w/]*)?(\?[!-~]*)?", destination)
    response = RedirectResponse(destination if is_ours else "/", status_code=303)
    response.set_cookie(
        COOKIE,
        session_value(secret.get_secret_value()),
        max_age=SESSION_SECONDS,
        path=workspace.settings.public.path or "/",
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
    )
    return response
