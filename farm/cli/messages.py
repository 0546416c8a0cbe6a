"""What commands say beside their results. It all goes to standard error."""

import logging
import sys

from farm.printable import TimedLogFormatter, printable


def note(message: str) -> None:
    sys.stdout.flush()  # So that a log of both streams has them in order.
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def confirm(question: str, default: bool = True) -> bool:
    """An empty line means the default, and no input at all means no."""
    print(f"{question} {'[Y/n]' if default else '[y/N]'} ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and (answer.strip().lower() in ("y", "yes") if answer.strip() else default)


class _Handler(logging.Handler):
    """Looks sys.stderr up for each record, since the live console swaps it in order to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        is_plain = record.levelno < logging.WARNING or self.formatter
        (note if is_plain else warn)(self.format(record))


_handler = _Handler()


def log_to_standard_error() -> None:
    logging.getLogger().addHandler(_handler)
    for package in ("farm", "suites"):
        logging.getLogger(package).setLevel(logging.INFO)


def log_with_times() -> None:
    """For the commands that run until they are stopped."""
    _handler.setFormatter(TimedLogFormatter())
