"""Baselines, flakes and skips, as they travel with a run."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from kernels.devices import DeviceFacts, slug
from suites.model.ordinals import without_ordinal

EVERY_MODEL = "all"


class KnownFailure(Struct, frozen=True, omit_defaults=True):
    """What a baseline or a flake list says of a failure. Each field may be empty."""

    how: str = ""  # The ways in which it fails, joined by +.
    since: str = ""  # This date and the other read YYYY-MM-DD.
    until: str = ""
    owner: str = ""
    bug: str = ""

    @property
    def reason(self) -> "KnownFailure":
        """The part that people have given."""
        return replace(self, how="", since="")

    @property
    def has_expired(self) -> bool:
        return bool(self.until) and self.until < date.today().isoformat()

    def allows(self, how: str) -> bool:
        return not self.how or set(how.split("+")) <= {"", *self.how.split("+")}


class Line(Struct, frozen=True, array_like=True):
    text: str  # A case's id in a baseline, and else a regular expression.
    place: str
    status: str = ""  # This field and the next are a baseline's.
    data_version: int = 1
    known: KnownFailure = KnownFailure()


class Expectations(Struct, frozen=True, omit_defaults=True):
    scope: str  # all, MODEL or MODEL@DRIVER.
    fails: tuple[Line, ...] = ()
    flakes: tuple[Line, ...] = ()
    skips: tuple[Line, ...] = ()


def scopes_of(device: DeviceFacts) -> tuple[str, str, str]:
    """From the general to the particular."""
    return EVERY_MODEL, device.model, f"{device.model}@{slug(device.driver)}"


class Expected:
    """All that holds for one model and driver. Of its baselines, the most particular has the last word."""

    def __init__(self, everything: Iterable[Expectations], device: DeviceFacts) -> None:
        by_scope = {lists.scope: lists for lists in everything}
        # Lists that were written before its model got a suffix still hold.
        scopes = dict.fromkeys((*scopes_of(replace(device, suffix="")), *scopes_of(device)))
        self._own = [by_scope[scope] for scope in scopes if scope in by_scope]
        self._fails = {line.text: line for own in self._own for line in own.fails}

    def failure(self, case_id: str) -> Line | None:
        """A repeat of a case counts as that case."""
        line = self._fails.get(case_id) or self._fails.get(without_ordinal(case_id))
        return line if line and line.status != "Pass" else None

    def data_version(self, case_id: str) -> int | None:
        """That of the data on which it is expected to fail."""
        return line.data_version if self._fails and (line := self.failure(case_id)) else None

    @cached_property
    def _flakes(self) -> list[tuple[re.Pattern[str], Line]]:
        return [(re.compile(line.text), line) for own in self._own for line in own.flakes]

    @cached_property
    def _skips(self) -> list[tuple[re.Pattern[str], str]]:
        return [(re.compile(line.text), line.place) for own in self._own for line in own.skips]

    def flake(self, case_id: str) -> Line | None:
        bare = without_ordinal(case_id)
        return next((line for pattern, line in reversed(self._flakes) if pattern.search(bare)), None)

    def skipped_at(self, case_id: str) -> str | None:
        bare = without_ordinal(case_id)
        return next((place for pattern, place in self._skips if pattern.search(bare)), None)
