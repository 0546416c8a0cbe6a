"""What commands say beside their results. It all goes to standard error."""

import sys

from farm.printable import printable


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def confirm(question: str, default: bool = True) -> bool:
    """An empty line means the default, and no input at all means no."""
    print(f"{question} {'[Y/n]' if default else '[y/N]'} ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("y", "yes", *[""] * default)
