"""Child processes that start by exec, since OpenCL hangs after a fork, and that die with their parent."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

TICK_SECONDS = 0.2  # The longest that we wait for a child process without renewing our lease.
_PR_SET_PDEATHSIG = 1
_PARENT = "CLFARM_PARENT"
_SECRETS = ("CLFARM_URL", "CLFARM_PASSWORD", "CLFARM_PASSWORD_FILE", "CLFARM_NOTIFY")


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SECRETS}


def spawn(module: str, environment: Mapping[str, str], **options: Any) -> "subprocess.Popen[bytes]":
    """Run a module of ours. It must call `die_with_parent` first, and then dies with the calling thread."""
    return subprocess.Popen(
        # -P, or a folder named `kernels` in the user's working folder would stand in for our package.
        [sys.executable, "-P", "-m", module],
        env={**without_secrets(environment), _PARENT: str(os.getpid())},
        start_new_session=True,  # Ctrl-C is for the parent, and the group holds a driver's helpers too.
        **options,
    )


def die_with_parent() -> None:
    """Die when the parent does, even inside an endless kernel."""
    parent = int(os.environ.pop(_PARENT))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()
    if os.getppid() != parent:
        os._exit(1)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def kill(process: "subprocess.Popen[bytes]") -> None:
    """End it and its helpers. The wait is bounded, because a process stuck in a driver may never go."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)


def signal_name(status: int | None) -> str | None:
    if status is None or status >= 0:
        return None
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"signal {-status}"


def describe_exit(status: int | None) -> str:
    """How a process ended, to follow its name in a sentence."""
    if name := signal_name(status):
        return f"died of {name}"
    return "stopped answering" if status is None else f"exited with status {status}"
