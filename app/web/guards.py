"""Checks that run before any route, and so before any body is read."""

import hmac
import re
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import ForbiddenError, LeastwiseError, TooLargeError, UnauthorizedError
from app.settings import Settings, is_loopback
from app.web.api.receiving import is_multipart
from app.web.problems import SECURITY_HEADERS, is_api, problem_response

COOKIE = "leastwise_session"
OPEN_PATHS = ("/healthz", "/signin")
USES_NAMED_MODEL = re.compile("/api/models/[^/]+/(predict|invert)")


def session_value(token: str) -> str:
    """What the cookie holds. It proves that the token was known, without revealing it."""
    return hmac.new(token.encode(), b"browser session", "sha256").hexdigest()


def same_secret(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(), secret.encode())


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings, self._public = app, settings, settings.public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(SECURITY_HEADERS)
                headers.setdefault("Cache-Control", "private, no-cache")
            await send(message)

        request = Request(scope)
        try:
            self._check_site(request)
            self._check_token(request)
            receive = self._limited(request, receive)
        except LeastwiseError as fault:
            return await _refusal(request, fault)(scope, receive, send_secured)
        return await self.app(scope, receive, send_secured)

    def _check_site(self, request: Request) -> None:
        """Stops other sites from using this server through a visitor's browser."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        public, name = self._public, _hostname(host)
        if is_loopback(self.settings.host) and not is_loopback(name) and name != public.hostname:
            raise ForbiddenError(f"Host {host!r:.100} is not this server; use localhost.")
        ours = {host.lower(), public.netloc.lower() or host.lower()}
        if origin is not None and origin.partition("://")[2].lower() not in ours:
            raise ForbiddenError(
                f"Origin {origin!r:.100} is another site, which may not call this one."
            )

    def _check_token(self, request: Request) -> None:
        path = request.scope["path"]
        if self.settings.token is None or path in OPEN_PATHS or path.startswith("/static/"):
            return
        token = self.settings.token.get_secret_value()
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and same_secret(offered.strip(), token):
            return
        limited = self.settings.predict_token
        if (
            scheme.lower() == "bearer"
            and limited
            and same_secret(offered.strip(), limited.get_secret_value())
        ):
            if request.method == "POST" and USES_NAMED_MODEL.fullmatch(path):
                return
            raise ForbiddenError("This token may only POST to /api/models/NAME/predict or /invert.")
        if not same_secret(request.cookies.get(COOKIE, ""), session_value(token)):
            raise UnauthorizedError("Send the server's token as `Authorization: Bearer TOKEN`.")

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Refuses a large body by its stated length, or else as soon as it passes the limit."""
        path = request.scope["path"]
        takes_file = path == "/api/datasets" or (
            path.endswith("/predict") and is_multipart(request)
        )
        setting = "max_upload_bytes" if takes_file else "max_request_bytes"
        limit = 4096 if path in OPEN_PATHS else getattr(self.settings, setting)
        too_large = TooLargeError(
            f"The request is over the limit of {limit:,} bytes (LEASTWISE_{setting.upper()})."
        )
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        return counting


def _hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _refusal(request: Request, fault: LeastwiseError) -> Response:
    if isinstance(fault, UnauthorizedError) and not is_api(request):
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        query = urlencode({"next": wanted if request.method == "GET" else "/"})
        return RedirectResponse(f"/signin?{query}", status_code=303)
    return problem_response(request, fault)
