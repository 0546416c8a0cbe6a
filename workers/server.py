"""The connection to a farm's server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from kernels.errors import FarmError
from workers.address import Address

# Every key of ours starts so, Celery's too, so that one ACL rule can fence a farm in.
PREFIX = "farm:"


class ServerError(FarmError):
    """The server cannot be reached, or refused a command. It may pass."""


class Server:
    def __init__(self, address: Address) -> None:
        self.address = address
        # One retry mends a connection that went stale. Callers decide how long to outlast more than that.
        self._client = redis.Redis(**address.client_options, protocol=2, retry=Retry(NoBackoff(), 1))

    @contextmanager
    def client(self) -> Iterator[Any]:
        try:
            yield self._client
        except redis.AuthenticationError as error:
            raise ServerError(f"the server at {self.address} refused the password: {error}") from None
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            raise ServerError(f"cannot reach the server at {self.address}: {error}") from None
        except redis.RedisError as error:
            raise ServerError(f"the server at {self.address} refused a command: {error}") from None

    def version(self) -> str:
        """Raises `ServerError` unless the server answers and can run our scripts."""
        with self.client() as client:
            return str(client.eval("return redis.REDIS_VERSION or 'older than 7'", 0), "utf-8")
