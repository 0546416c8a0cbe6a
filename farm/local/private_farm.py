"""The farm of a local run: a private server, and a unit worker for each device."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from farm.local.machine import NotSetUp, discover, host_of
from farm.local.private_server import find_server, private_server
from workers.host.agent import Agent
from workers.protocol import WorkerSettings
from workers.transport.server import Server


@contextmanager
def private_farm(worker: WorkerSettings, selectors: Sequence[str]) -> Iterator[Agent]:
    """Call the agent's `supervise` often while the farm is in use."""
    if not (program := find_server()):
        raise NotSetUp("Redis or Valkey server")
    discovery = discover()
    with ExitStack() as stack:
        server = Server(stack.enter_context(private_server(program)))  # redis-py loads while the drivers do.
        host = host_of(discovery.result(), worker, selectors)
        # The unit workers' own words would break up the live console. The agent passes on a dead one's last.
        log = stack.enter_context(tempfile.TemporaryFile())
        yield stack.enter_context(Agent(server, host, log))
