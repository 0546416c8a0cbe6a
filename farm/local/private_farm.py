"""The farm of a local run: a private server, and a unit worker for each device."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from farm.local.machine import NotSetUp, discover, host_of
from farm.local.private_server import find_server, private_server
from workers.protocol import WorkerSettings

if TYPE_CHECKING:
    from workers.transport.server import Server


@contextmanager
def private_farm(
    worker: WorkerSettings, selectors: Sequence[str], warn: Callable[[str], None]
) -> Iterator[tuple["Server", Callable[[], None]]]:
    """Gives the server, and a function to call often while the farm is in use."""
    if not (program := find_server()):
        raise NotSetUp("Redis or Valkey server")
    discovery = discover()
    with ExitStack() as stack:
        address = stack.enter_context(private_server(program))

        from workers.host.agent import Agent
        from workers.transport.server import Server

        host = host_of(discovery.result(), worker, selectors, warn)
        # The unit workers' own words would break up the live console. The agent passes on a dead one's last.
        log = stack.enter_context(tempfile.TemporaryFile())
        server = Server(address)
        yield server, stack.enter_context(Agent(server, host, log)).supervise
