"""A whole log as benchdnn commands: one for each distinct problem, with its number of calls in its name."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from kernels.errors import InputError
from suites.benchdnn.verbose.arguments import arguments_of
from suites.benchdnn.verbose.calls import EXECUTION, Call

_HEADER = re.compile(r"(onednn|dnnl|mkldnn)_verbose,(v[0-9]+,)?info,")
_log = logging.getLogger(__name__)


def is_verbose_log(lines: Iterable[str]) -> bool:
    return any("_verbose," in line and (EXECUTION.match(line) or _HEADER.match(line)) for line in lines)


def logged_commands(lines: Iterable[str], file: str) -> Iterator[tuple[int, list[str]]]:
    """Each one's arguments, after the number of its first line. It warns of lines that give none."""
    counts, places = Counter[str](), dict[str, int]()
    for number, line in enumerate(lines, 1):
        if found := EXECUTION.match(line):
            counts[text := found[1].rpartition(",")[0]] += 1
            places.setdefault(text, number)
    if not counts:
        raise InputError(
            f"{file}: this verbose log has no calls; oneDNN ran nothing, or logged no `exec` lines"
        )
    calls, refusals, firsts = Counter[tuple[str, ...]](), Counter[str](), dict[object, int]()
    for text, count in counts.items():
        try:
            calls[arguments := tuple(arguments_of(Call.parse(text)))] += count
            firsts.setdefault(arguments, places[text])
        except ValueError as error:
            refusals[str(error)] += count
            firsts.setdefault(str(error), places[text])
    for reason, count in refusals.items():
        others = f", and {count - 1:,} more like it," if count > 1 else ""
        _log.warning(f"{file}:{firsts[reason]}: no case is made of this call{others} because {reason}")
    if not calls:
        raise InputError(f"{file}: none of the calls in this verbose log can be run")
    for arguments, count in calls.items():
        yield firsts[arguments], [*arguments[:-1], f'{arguments[-1]}_n"calls*{count}"']
