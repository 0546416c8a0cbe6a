"""Where a farm's server is, spelt for redis-py, for Celery and for people."""

import ssl
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from kernels.errors import InputError

_PLAIN, _TLS, _SOCKET = ("redis", "valkey"), ("rediss", "valkeys"), ("unix", "redis+socket")
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")

# With the defaults, a client behind a cut link had not come back after 75 s.
SOCKET_OPTIONS = {"socket_timeout": 3, "socket_connect_timeout": 2, "health_check_interval": 2}


@dataclass(frozen=True, slots=True)
class Address:
    host: str = ""
    port: int = 6379
    socket: str = ""
    database: int = 0
    user: str = ""
    password: str = field(default="", repr=False)
    tls: dict[str, str] | None = None  # The files for it, by redis-py's names.

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            return cls._parse(url.strip())
        except ValueError as error:
            # The URL may hold a password, so it is not repeated.
            raise InputError(
                f"bad farm URL: {error}. It reads redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], "
                "the same with rediss:// for TLS, or unix:///PATH"
            ) from None

    @classmethod
    def _parse(cls, url: str) -> Self:
        parts = urlsplit(url)
        if parts.scheme not in (*_PLAIN, *_TLS, *_SOCKET):
            raise ValueError("it starts with no scheme that names a Redis or Valkey server")
        on_socket = parts.scheme in _SOCKET
        query = dict(parse_qsl(parts.query))
        database = query.pop("db", "") or query.pop("virtual_host", "")
        database = database or ("" if on_socket else parts.path.strip("/")) or "0"
        if not (database.isascii() and database.isdigit()):
            raise ValueError("its database is not a number")
        tls = None
        if parts.scheme in _TLS:
            if query.pop("ssl_cert_reqs", "required").lower() not in ("required", "cert_required"):
                raise ValueError("certificates are always verified; name your authority in ssl_ca_certs=FILE")
            tls = {name: query.pop(name) for name in _TLS_FILES if name in query}
        if query:
            raise ValueError(f"it has the unknown parameter {next(iter(query))}")
        if not (parts.path if on_socket else parts.hostname):
            raise ValueError("it names no server")
        try:
            port = parts.port or 6379
        except ValueError:
            raise ValueError("its port is not a number; percent-encode any / ? or # in a password") from None
        return cls(
            host=parts.hostname or "",
            port=port,
            socket=unquote(parts.path) if on_socket else "",
            database=int(database),
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            tls=tls,
        )

    def __str__(self) -> str:
        """Return the URL without its password."""
        query = {**(self.tls or {}), **({"db": self.database} if self.socket and self.database else {})}
        tail = "&".join(f"{name}={quote(str(value))}" for name, value in query.items())
        return self._url("unix", with_password=False) + (f"?{tail}" if tail else "")

    def _url(self, socket_scheme: str, with_password: bool) -> str:
        login = quote(self.user, safe="")
        if self.password and with_password:
            login += f":{quote(self.password, safe='')}"
        login += "@" if login else ""
        if self.socket:
            return f"{socket_scheme}://{login}{quote(self.socket)}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = "redis" if self.tls is None else "rediss"
        return f"{scheme}://{login}{host}:{self.port}/{self.database}"

    @property
    def broker_url(self) -> str:
        query = f"?virtual_host={self.database}" if self.socket else ""
        return self._url("redis+socket", with_password=True) + query

    @property
    def tls_options(self) -> dict[str, Any]:
        """Without these options, Celery accepts any certificate."""
        if self.tls is None:
            return {}
        return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, **self.tls}

    @property
    def client_options(self) -> dict[str, Any]:
        place = {"unix_socket_path": self.socket} if self.socket else {"host": self.host, "port": self.port}
        login = {"username": self.user or None, "password": self.password or None, "db": self.database}
        return {**place, **login, "ssl": self.tls is not None, **self.tls_options, **SOCKET_OPTIONS}
