"""Decides whether a request is answered at all, and adds the headers that confine every answer."""

import hashlib
import hmac
import ipaddress
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response

from farm.web.links import API
from farm.web.listener import Access

_COOKIE, _COOKIE_SECONDS = "clfarm", 400 * 86400  # Browsers allow no longer.
CHALLENGE = {"WWW-Authenticate": "Bearer"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Guard:
    def __init__(self, access: Access, sign_in_page: Callable[[Request], Response]) -> None:
        self._access, self._sign_in_page = access, sign_in_page
        # Browsers send a cookie to every port of its host, so it is not the token itself.
        self._cookie = hashlib.sha256(f"cookie {access.token}".encode()).hexdigest()

    async def __call__(self, request: Request, answer: RequestResponseEndpoint) -> Response:
        response = self._refusal_or_redirect(request) or await answer(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal_or_redirect(self, request: Request) -> Response | None:
        if not self._is_own(request.headers.get("host", "")):
            return PlainTextResponse("The dashboard does not know this host name; --web-url adds one.\n", 400)
        if not (token := self._access.token) or request.url.path.startswith("/static/"):
            return None
        given = request.query_params.get("token", "")
        # A + that was typed into an address arrives as a space.
        if _are_equal(given.strip(), token) or _are_equal(given.replace(" ", "+"), token):
            return None if request.url.path.startswith(API) else self._signed_in(request)
        has_header = _are_equal(request.headers.get("authorization", ""), f"Bearer {token}")
        if has_header or _are_equal(request.cookies.get(_COOKIE, ""), self._cookie):
            return None
        if request.url.path.startswith(API):
            return JSONResponse({"error": "send the token, as Authorization: Bearer TOKEN"}, 401, CHALLENGE)
        return self._sign_in_page(request)

    def _is_own(self, header: str) -> bool:
        """Another site can point its own name at this machine, but cannot have an address as its name."""
        with suppress(ValueError):
            host = (urlsplit(f"//{header}").hostname or "").removesuffix(".")
            return host in self._access.names or ipaddress.ip_address(host) is not None
        return False

    def _signed_in(self, request: Request) -> Response:
        """The token leaves the address bar."""
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(f"/{request.url.path.lstrip('/')}?{query}".removesuffix("?"), 303)
        response.set_cookie(_COOKIE, self._cookie, _COOKIE_SECONDS, httponly=True, samesite="lax")
        return response


def _are_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
