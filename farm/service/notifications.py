"""Tells people how a sweep went, through apprise. Its URLs are secrets, and are never repeated."""

import logging
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from farm.model.run_names import SCHEDULE_NAME
from farm.model.scoreboard import Scoreboard
from farm.model.verdicts import Status
from farm.printable import counted, printable
from farm.reports.descriptions import baseline_lines, change_lines, known_lines, shortfalls, slowdown_lines
from farm.triage.groups import Group
from farm.web import links
from kernels.errors import InputError
from kernels.textfile import read_text

_PAUSES = (0, 5, 30)  # Seconds before each try.
_KINDS = {Status.GREEN: "success", Status.RED: "failure", Status.INCOMPLETE: "warning"}
_GROUPS, _EXAMPLES = 5, 3

_log = logging.getLogger(__name__)


class Recipient(NamedTuple):
    origin: str  # Where the URL was read, to name it by.
    url: str
    schedule: str | None  # None for all.


class Notification(NamedTuple):
    title: str
    body: str
    status: Status


def read_recipients(path: Path | None) -> list[Recipient]:
    """Read the recipients in the file and in CLFARM_NOTIFY. Each reads URL or SCHEDULE=URL."""
    words, lines = os.environ.get("CLFARM_NOTIFY", "").split(), read_text(path).split("\n") if path else []
    entries = [(f"entry {number} of CLFARM_NOTIFY", word) for number, word in enumerate(words, 1)]
    entries += [(f"{path}:{number}", line.strip()) for number, line in enumerate(lines, 1)]
    recipients = []
    for origin, entry in entries:
        if entry and not entry.startswith("#"):
            named = re.match(rf"({SCHEDULE_NAME})\s*=\s*", entry)
            url, schedule = (entry[named.end() :], named[1]) if named else (entry, None)
            recipients.append(Recipient(origin, url, schedule))
            _service(recipients[-1])
    return recipients


def _service(recipient: Recipient) -> Any:
    try:
        import apprise
    except ImportError:
        raise InputError(
            "notifications need apprise: install clfarm with its extra, as '.[notify]'"
        ) from None
    for name in ("apprise", "urllib3"):  # They quote URLs.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    service = apprise.Apprise()
    if not service.add(recipient.url):
        raise InputError(
            f"{recipient.origin}: apprise cannot use this URL; a webhook reads jsons://HOST/PATH, "
            "and mail mailtos://USER:PASSWORD@HOST?to=ADDRESS"
        )
    if not re.search(r"[?&;]overflow=", recipient.url, re.IGNORECASE):
        for plugin in service:  # By default apprise sends a long message whole, and the service refuses it.
            plugin.overflow_mode = apprise.OverflowMode.SPLIT
    return service


def notification_of(
    board: Scoreboard, groups: Sequence[Group], report: Path | None, web_url: str
) -> Notification:
    """What is wrong comes first, and whose fault it is."""
    run, total = board.run, board.total
    lines = [line for number, group in enumerate(groups[:_GROUPS], 1) for line in _group_lines(number, group)]
    lines += [f"and {counted(len(groups) - _GROUPS, 'more group')}"] if groups[_GROUPS:] else []
    known = f"{total.excused:,} known, " if total.excused else ""
    lines += [
        *slowdown_lines(run),
        f"{total.passed:,} pass, {total.red:,} red, {known}{total.not_run:,} other",
    ]
    lines += [*baseline_lines(board), *known_lines(board)]
    lines += change_lines(run, _EXAMPLES) if run.changes else ["There is no earlier sweep to compare it with"]
    lines += [f"Missing: {unit}, as {reason}" for unit, reason in run.absent.items()]
    lines += [f"Incomplete: {reason}" for reason in shortfalls(board)]
    lines += [f"Page: {web_url}{links.run(run.id)}"] if web_url else []
    lines += [f"Details: clfarm show {run.id}", *([f"Report: {report} on {run.host}"] if report else [])]
    title = f"clfarm: {run.schedule} is {board.status.name.lower()}"
    return Notification(title, "\n".join(lines), board.status)


def _group_lines(number: int, group: Group) -> Iterator[str]:
    kernel = f" with {group.kernel}" if group.kernel else ""
    yield f"{number}. {group.pattern}{kernel}: {counted(len(group.cases), 'case')}, such as {group.cases[0]}"
    yield f"   blame: {group.blame.culprit.label}; {group.blame.reason}"
    if (origin := group.origin) and origin.last_good:
        yield f"   since run {origin.first}" + "".join(f"; {change}" for change in origin.changes)


def notify(recipients: Sequence[Recipient], schedule: str, message: Notification) -> None:
    waiting = [recipient for recipient in recipients if recipient.schedule in (None, schedule)]
    words = {"title": message.title, "body": printable(message.body), "notify_type": _KINDS[message.status]}
    for pause in _PAUSES:
        time.sleep(pause if waiting else 0)
        waiting = [target for target in waiting if not _service(target).notify(**words, body_format="text")]
    for recipient in waiting:
        _log.warning("the URL at %s did not take the notification of %s", recipient.origin, schedule)
