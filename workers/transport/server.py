"""The connection to a farm's server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kernels.errors import FarmError
from workers.transport.address import Address

# Every key of ours starts so, Celery's too, so that one ACL rule can fence a farm in.
PREFIX = "farm:"


class ServerError(FarmError):
    """The server cannot be reached, or refused a command. This may be temporary."""


def _explained(error: Exception, address: Address) -> ServerError:
    import redis

    words, server = str(error), f"the server at {address}"
    if isinstance(error, redis.AuthenticationError):
        if not address.password:
            return ServerError(f"{server} needs a password; set CLFARM_PASSWORD or CLFARM_PASSWORD_FILE")
        return ServerError(f"{server} refused the password for the user {address.user or 'default'}: {words}")
    if reason := re.search(r"certificate verify failed: (.*?)(?: \(_ssl|$)", words):
        return ServerError(
            f"{server} has a certificate that is not trusted ({reason[1].rstrip('.')}); "
            "it must name that host, and ?ssl_ca_certs=FILE in the URL names the authority that signed it"
        )
    if isinstance(error, redis.ConnectionError | redis.TimeoutError | OSError):
        hung_up = not address.socket and address.tls is None and re.search("reset by peer|closed by", words)
        return ServerError(f"cannot reach {server}: {words}{'; for TLS, write rediss://' if hung_up else ''}")
    if "MISCONF" in words:
        return ServerError(f"{server} cannot write to its disk, and takes nothing until it can: {words}")
    return ServerError(f"{server} refused a command: {words}")


class Server:
    def __init__(self, address: Address) -> None:
        # redis-py is slow to load, and many commands need no server.
        from redis import Redis, RedisError
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        self.address, self._errors = address, (RedisError, OSError)
        # One retry mends a connection that went stale. Callers decide how long to outlast more than that.
        self._client = Redis(**address.client_options, protocol=2, retry=Retry(NoBackoff(), 1))
        self._client.set_response_callback("XREAD", lambda reply, **_: reply)  # No dict for each event.

    @contextmanager
    def client(self) -> Iterator[Any]:
        try:
            yield self._client
        except self._errors as error:
            raise _explained(error, self.address) from None

    def time(self) -> float:
        """Return the server's time, which is the one clock that all machines of a farm agree on."""
        with self.client() as client:
            seconds, microseconds = client.time()
        return float(seconds + microseconds / 1e6)

    def has_append_only_file(self) -> bool:
        """Raises `ServerError` if this user may not ask."""
        with self.client() as client:
            return bool(client.info("persistence").get("aof_enabled"))

    def takes_snapshots(self) -> bool:
        """Raises `ServerError` if this user may not ask."""
        with self.client() as client:
            return bool(client.config_get("save").get("save"))

    def version(self) -> str:
        """Raises `ServerError` unless the server answers and can run our scripts."""
        with self.client() as client:
            return str(client.eval("return redis.REDIS_VERSION or 'older than 7'", 0), "utf-8")
