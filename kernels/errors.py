"""The exception tree of all four packages. Each message is written for the user."""

import difflib
from collections.abc import Collection

_MOST_LISTED = 40


class ClfarmError(Exception):
    """A fault that we can explain, and that is therefore shown without a traceback."""


class InputError(ClfarmError):
    """The user's files, options or machine do not allow a start. Exit status 2."""


class FarmError(ClfarmError):
    """The server, the workers or the history let us down. Exit status 3."""


class ProgramUnusable(ClfarmError):
    """A user's program cannot run any case on this unit."""


class Invalid(ClfarmError):
    """The case contradicts itself."""


class Unsupported(ClfarmError):
    """The device or its host lacks something that the case needs."""


class Unimplemented(ClfarmError):
    """No kernel covers the case."""


class DriverError(ClfarmError):
    """An OpenCL call failed. For a build, the message holds the log."""


class CheckerError(ClfarmError):
    """The check itself is at fault, so the case must not pass."""


class Inconclusive(CheckerError):
    """The case's data and bounds cannot tell a right kernel from a wrong one."""


class ManifestError(InputError):
    """A formula of a pack's manifest fails for one problem's sizes."""


class TestError(ClfarmError):
    """A Python test has a mistake."""

    __test__ = False  # Or pytest would take it for one of its own.


def at_place(place: str, message: str) -> str:
    """A message about a place, which is FILE:LINE and then that line's text, or else is empty."""
    if not place:
        return message
    (where, _, text), (first, *rest) = place.partition("\n"), message.split("\n")
    return "\n".join((f"{where}: {first}", *([f"    {text}"] if text else []), *rest))


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """The message for a name that is not among those known."""
    by_case = [other for other in known if other.casefold() == name.casefold()]
    if close := by_case or difflib.get_close_matches(name, known, 1):
        return f"unknown {kind} '{name}'; did you mean {close[0]}?"
    more = f" and {len(known) - _MOST_LISTED} more" if len(known) > _MOST_LISTED else ""
    return f"unknown {kind} '{name}'; there are {', '.join(list(known)[:_MOST_LISTED])}{more}"
