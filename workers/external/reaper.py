"""The process that starts a user's program, and sees to it that nothing of the program outlives it.

It runs as a bare script, so that it starts at once. Its order comes on standard input, and the end of that
input ends the program. It prints the program's process id, and then its status.
"""

import _thread
import ctypes
import marshal
import os
import resource
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_START = 127


def _kill(pid: int) -> None:
    try:  # noqa: SIM105  contextlib is slow to load.
        os.kill(pid, signal.SIGKILL)
    except OSError:
        pass


def _watch(program: int) -> None:
    os.read(0, 1)
    _kill(program)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            found.append(int(name))
    return found


def _kill_orphans() -> None:
    """Every orphan of the program falls to us, even one that left its session."""
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in _children():
                    _kill(child)
                os.wait()
    except OSError:
        pass


def _print_number(number: int) -> None:
    try:  # noqa: SIM105
        os.write(1, b"%d\n" % number)
    except OSError:
        pass


def main() -> None:
    file, words, environment, folder = marshal.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        os.chdir(folder)
        program = os.posix_spawn(
            file, words, environment, file_actions=streams, setpgroup=0, setsigdef=ignored_by_python
        )
    except OSError as error:
        print(f"cannot start {file} in {folder}: {error.strerror}", file=sys.stderr, flush=True)
        _print_number(0)
        _print_number(_CANNOT_START)
        return
    _print_number(program)
    _thread.start_new_thread(_watch, (program,))
    while (ended := os.wait())[0] != program:
        pass
    _kill(-program)
    _kill_orphans()
    _print_number(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    main()
    os._exit(0)
