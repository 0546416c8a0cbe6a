"""When a sweep is due. The schedules themselves are kept with the farm's orders."""

import logging
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct
from msgspec.structs import replace

from farm.config.durations import seconds_in
from farm.config.plans import RunPlan, is_plan, plan_of
from farm.model.run_names import SCHEDULE_NAME
from kernels.errors import InputError

FORMAT = 1
PAUSED_FORMAT = 2  # A `clfarm serve` that knows of no pause ignores such a schedule, and so does not fire it.

_SIX_FIELDS = ("second", "minute", "hour", "day", "month", "weekday")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_log = logging.getLogger(__name__)


class Schedule(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    plan: str  # Its path on the machine of `clfarm serve`.
    cron: str
    timezone: str
    deadline: str | None = None  # From the sweep's start, as `seconds_in` reads it.
    paused: bool = False

    def with_pause(self, paused: bool) -> "Schedule":
        return replace(self, paused=paused, format=PAUSED_FORMAT if paused else FORMAT)


def check(schedule: Schedule, now: float) -> None:
    if not re.fullmatch(SCHEDULE_NAME, schedule.name):
        raise InputError(
            f"'{schedule.name}' cannot name a schedule: start with a letter, and add digits, _ . or -"
        )
    if schedule.deadline is not None:
        seconds_in(schedule.deadline, "--deadline")
    if next(slots(schedule, now), None) is None:
        raise InputError(f"--cron '{schedule.cron}' never comes round")
    if len(fields := schedule.cron.split()) == len(_SIX_FIELDS):
        reading = ", ".join(f"{name} {field}" for name, field in zip(_SIX_FIELDS, fields, strict=True))
        _log.warning(f"--cron '{schedule.cron}' has six fields, so it is read as {reading}")


def zone_of(schedule: Schedule) -> ZoneInfo:
    try:
        return ZoneInfo(schedule.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"--timezone '{schedule.timezone}' is unknown; it reads like Europe/Oslo or UTC"
        ) from None


def slots(schedule: Schedule, after: float) -> Iterator[float]:
    """Yield the times at which a schedule fires. Clock changes are treated as in Debian's cron."""
    from cronsim import CronSim, CronSimError

    expression = _NICKNAMES.get(schedule.cron.strip().lower(), schedule.cron)
    try:
        times = CronSim(expression, datetime.fromtimestamp(after, zone_of(schedule)))
    except CronSimError as error:
        raise InputError(
            f"--cron '{schedule.cron}': {str(error).lower()}; it reads MINUTE HOUR DAY MONTH WEEKDAY, "
            f"such as '30 2 * * *', or is one of {', '.join(_NICKNAMES)}"
        ) from None
    return (slot for slot in map(datetime.timestamp, times) if slot > after)


def due(schedule: Schedule, fired: float, now: float) -> float | None:
    """Return the latest slot that has come since `fired`. Earlier missed slots are not made up for."""
    come = takewhile(lambda slot: slot <= now, slots(schedule, fired))
    return None if schedule.paused else max(come, default=None)


def plan_to_sweep(path: str, labels: Mapping[str, str] | None = None) -> RunPlan:
    if not is_plan(path):
        raise InputError(
            f'{path} is not a plan. A plan is a .toml file with a line such as sources = ["smoke"]'
        )
    plan = plan_of({"sources": [path], "label": list(map("=".join, (labels or {}).items()))})
    plan.whole.check_fits_shared_farm()
    return plan
