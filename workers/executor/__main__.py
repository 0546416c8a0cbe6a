"""The entry point of an executor process. Its standard input is the socket to its supervisor."""

import gc
import os
import resource

from workers.executor.channel import PHASES_VARIABLE, Channel, Command
from workers.executor.executor import Executor
from workers.processes import die_with_parent

_OBJECTS_FOR_A_COLLECTION = 20_000  # With Python's 700, the collector takes a tenth of the time to start.


def main() -> None:
    die_with_parent()
    gc.set_threshold(_OBJECTS_FOR_A_COLLECTION)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A sweep may crash a thousand times.
    channel = Channel(os.dup(0), Command)
    os.set_inheritable(phases := int(os.environ.pop(PHASES_VARIABLE)), False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or a driver's helper would hold the channel open.
    executor = Executor(channel, Channel(phases))
    try:
        while True:
            for command in channel.receive():
                executor.handle(command)
    except (EOFError, ConnectionError):
        os._exit(0)  # A driver may hang or crash as it unloads.


if __name__ == "__main__":
    main()
