"""Opens the dashboard's port, and settles who may use it. It needs none of the packages of the extra."""

import importlib.util
import ipaddress
import os
import secrets
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from farm import folders
from farm.config.listening import Place
from kernels.errors import InputError
from kernels.textfile import read_text

_EXTRA = ("plotly", "starlette", "uvicorn")
_SHORTEST_TOKEN = 16


class Access(Struct, frozen=True):
    names: tuple[str, ...]  # That a request's Host header may have. Any IP address will do too.
    token: str  # It is empty for a dashboard that only this machine can reach.


class Listener(NamedTuple):
    socket: socket.socket
    url: str
    access: Access
    place: Place

    @property
    def announcement(self) -> str:
        source = "CLFARM_WEB_TOKEN" if os.environ.get("CLFARM_WEB_TOKEN") else folders.web_token_file()
        own = "" if self.url.endswith(f":{self.place.port}") else f" (from {self.place.url})"
        return f"the dashboard is at {self.url}{own}" + (
            f" and its token in {source}" if self.access.token else ""
        )


def listen(place: Place, public_url: str | None) -> Listener:
    """`public_url` is the address at which a proxy, or a container's host, offers the dashboard."""
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError("the dashboard needs more packages: install clfarm with its extra, as '.[web]'")
    public = _public_host(public_url) if public_url else "localhost"
    try:
        family, *_, address = socket.getaddrinfo(*place, type=socket.SOCK_STREAM)[0]
        listening = socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"the dashboard cannot listen at {place.url}: {error}") from None
    bound, port = listening.getsockname()[:2]
    is_private = _is_loopback(bound) and _is_loopback(public)
    own = () if is_private else (socket.gethostname(), socket.getfqdn())
    names = tuple(name.lower() for name in ("localhost", place.host, public, *own))
    host = socket.getfqdn() if ipaddress.ip_address(bound).is_unspecified else place.host
    url = (public_url or Place(host, port).url).rstrip("/")
    return Listener(listening, url, Access(names, _token(is_needed=not is_private)), Place(bound, port))


def _public_host(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url.rstrip("/").endswith(parts.netloc):
            return parts.hostname
    raise InputError(f"--web-url '{url}' must read like https://farm.example.org, without a path")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _token(is_needed: bool) -> str:
    """One that is made up is kept, so that a wall screen stays signed in when the hub restarts."""
    token, path = os.environ.get("CLFARM_WEB_TOKEN", "").strip(), folders.web_token_file()
    if not (token or is_needed):
        return ""
    if not (token or path.exists()):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            path.write_text(f"{secrets.token_urlsafe(24)}\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}; set CLFARM_WEB_TOKEN") from None
    source, token = ("CLFARM_WEB_TOKEN", token) if token else (path, read_text(path).strip())
    if len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{source}: the dashboard's token needs at least {_SHORTEST_TOKEN} characters")
    return token
