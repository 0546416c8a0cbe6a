"""Brings a folder of expectations up to date with a run, and keeps all that the run does not speak of."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from farm import output_files
from farm.config.expectations import baseline_fields, read_expectations
from farm.model.records import Result, Verdict
from farm.model.verdicts import baseline_status
from kernels.devices import DeviceFacts
from kernels.textfile import read_text
from suites.model.case import Outcome, without_ordinal
from suites.model.expectations import Expectations, Expected, scopes_of


def write_baselines(
    results: Iterable[Result], folder: Path, by_driver: bool, warn: Callable[[str], None]
) -> Iterator[str]:
    """Gives a line for each file that it changes."""
    known = read_expectations(folder) if folder.exists() else ()
    statuses: defaultdict[str, defaultdict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    flakes: defaultdict[str, set[str]] = defaultdict(set)
    devices: dict[str, DeviceFacts] = {}
    for result in results:
        key, case_id = scopes_of(result.unit.facts)[-1], without_ordinal(result.case.id)
        devices[key] = result.unit.facts
        if result.verdict is Verdict.FLAKY:
            flakes[key].add(case_id)
        elif result.finding.outcome is not Outcome.SKIPPED and result.verdict is not Verdict.KNOWN_FLAKE:
            attempts = [attempt for attempt in result.attempts if not attempt.void]
            is_ok = result.verdict is Verdict.OK  # As is `unimplemented`, where it is allowed.
            statuses[key][case_id] |= {
                None if is_ok else baseline_status(a.finding.outcome) for a in attempts
            }

    for key, device in devices.items():
        has_rivals = sum(other.model == device.model for other in devices.values()) > 1
        scope = (
            key if by_driver or has_rivals or any(stored.scope == key for stored in known) else device.model
        )
        wanted = {}
        for case_id, seen in statuses[key].items():
            if len(seen) == 1:
                wanted[case_id] = seen.pop()
            else:
                warn(f"{case_id} does not end the same way each time on {device.model}, so it is left out")
        yield from _update_fails(folder / f"{scope}-fails.txt", wanted, _without(scope, known, device))
        unlisted = [
            case_id for case_id in sorted(flakes[key]) if not Expected(known, device).is_flaky(case_id)
        ]
        if unlisted:
            path = folder / f"{scope}-flakes.txt"
            _write(path, [*_lines(path), *(f"^{re.escape(case_id)}$" for case_id in unlisted)])
            yield f"{path}: {len(unlisted):,} added"


def _without(scope: str, known: Iterable[Expectations], device: DeviceFacts) -> Expected:
    return Expected((stored for stored in known if stored.scope != scope), device)


def _update_fails(path: Path, wanted: dict[str, str | None], inherited: Expected) -> Iterator[str]:
    # A case that a more general baseline lists, and that passes here, needs a line that says so.
    needed = {case: status or "Pass" for case, status in wanted.items() if status != inherited.status(case)}
    kept, removed = [], 0
    for line in _lines(path):
        name, status = baseline_fields(line)
        if name not in wanted or needed.get(name) == status:
            kept.append(line)
            needed.pop(name, None)
        else:
            removed += 1
    if needed or removed or not path.exists():
        _write(path, [*kept, *(f"{case},{status}" for case, status in sorted(needed.items()))])
        yield f"{path}: {len(needed):,} added, {removed:,} removed"


def _lines(path: Path) -> list[str]:
    return read_text(path).splitlines() if path.exists() else []


def _write(path: Path, lines: Iterable[str]) -> None:
    output_files.check_writable(path)
    output_files.write(path, (f"{line}\n" for line in lines))
