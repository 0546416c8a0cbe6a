"""Child processes that start by exec, since OpenCL hangs after a fork, and that die with their parent."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import msgspec

_PR_SET_PDEATHSIG = 1
_PARENT = "CLFARM_PARENT"
_SECRETS = ("CLFARM_URL", "CLFARM_PASSWORD", "CLFARM_PASSWORD_FILE", "CLFARM_NOTIFY", "CLFARM_WEB_TOKEN")


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SECRETS}


def spawn(module: str, environment: Mapping[str, str], **options: Any) -> subprocess.Popen[bytes]:
    """Run a module of ours. It must call `die_with_parent` first, and then dies with the calling thread."""
    return subprocess.Popen(
        # -P, or a folder named `kernels` in the user's working folder would stand in for our package.
        [sys.executable, "-P", "-m", module],
        env={**without_secrets(environment), _PARENT: str(os.getpid())},
        start_new_session=True,  # Ctrl-C is for the parent, and the group holds a driver's helpers too.
        **options,
    )


def spawn_with(
    config: object, module: str, environment: Mapping[str, str], log: IO[bytes] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Like `spawn`, and write `config` to its standard input, where other users cannot read secrets."""
    process = spawn(module, environment, stdin=subprocess.PIPE, stdout=log, stderr=log, **options)
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(msgspec.json.encode(config))
    return process


def die_with_parent() -> None:
    """Die when the parent does, even inside an endless kernel."""
    parent = int(os.environ.pop(_PARENT))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a process and its group. The wait is bounded, since one stuck in a driver may never end."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        wait(process, 2)


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def wait(process: subprocess.Popen[bytes], seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)


def signal_name(status: int | None) -> str | None:
    if status is None or status >= 0:
        return None
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"signal {-status}"


def describe_exit(status: int | None) -> str:
    """Say how a process ended, in words that follow its name in a sentence."""
    if name := signal_name(status):
        return f"died of {name}"
    return "stopped answering" if status is None else f"exited with status {status}"
