"""Updates a folder of expectations from a run. Lines about cases that the run lacks are kept."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from farm import output_files
from farm.config.expectations import baseline_fields, read_expectations
from farm.model.records import Result, Verdict
from farm.model.verdicts import baseline_status
from kernels.devices import DeviceFacts
from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.case import Outcome
from suites.model.expectations import Expected, scopes_of
from suites.model.ordinals import without_ordinal


def write_baselines(results: Iterable[Result], folder: Path, by_driver: bool) -> tuple[list[str], list[str]]:
    """Return a line for each file that was changed, and one for each case that was left out."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and a folder is needed")
    changes, left_out = list[str](), list[str]()
    known = read_expectations(folder) if folder.exists() else ()
    statuses: defaultdict[str, defaultdict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    flakes: defaultdict[str, set[str]] = defaultdict(set)
    devices: dict[str, DeviceFacts] = {}
    versions: defaultdict[str, dict[str, int]] = defaultdict(dict)  # Of the data on which cases failed.
    for result in results:
        key, case_id = scopes_of(result.unit.facts)[-1], without_ordinal(result.case.id)
        devices[key] = result.unit.facts
        if result.has_failed:
            versions[key][case_id] = result.finding.data_version
        if result.verdict is Verdict.FLAKY:
            flakes[key].add(case_id)
        elif result.finding.outcome is not Outcome.SKIPPED and result.verdict is not Verdict.KNOWN_FLAKE:
            is_ok = result.verdict is Verdict.OK  # As is `unimplemented`, where it is allowed.
            statuses[key][case_id] |= {None} if is_ok else set(map(baseline_status, result.outcomes))

    for key, device in devices.items():
        model = device.model
        has_rivals = sum(other.model == model for other in devices.values()) > 1
        is_specific = by_driver or has_rivals or any(stored.scope == key for stored in known)
        scope = key if is_specific else model
        wanted = {}
        for case_id, seen in statuses[key].items():
            if len(seen) == 1:
                wanted[case_id] = seen.pop()
            else:
                left_out.append(
                    f"{case_id} does not end the same way each time on {model}, so it is left out"
                )
        inherited = Expected((stored for stored in known if stored.scope != scope), device)
        changes += _update_fails(folder / f"{scope}-fails.txt", wanted, inherited, versions[key])
        expected = Expected(known, device)
        unlisted = [case_id for case_id in sorted(flakes[key]) if not expected.is_flaky(case_id)]
        if unlisted:
            path = folder / f"{scope}-flakes.txt"
            _write(path, [*_lines(path), *(f"^{re.escape(case_id)}$" for case_id in unlisted)])
            changes.append(f"{path}: {len(unlisted):,} added")
    return changes, left_out


def _update_fails(
    path: Path, wanted: dict[str, str | None], inherited: Expected, versions: dict[str, int]
) -> Iterator[str]:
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
        fields = {case: f",data={version}" for case, version in versions.items() if version > 1}
        added = (f"{case},{status}{fields.get(case, '')}" for case, status in sorted(needed.items()))
        _write(path, [*kept, *added])
        yield f"{path}: {len(needed):,} added, {removed:,} removed"


def _lines(path: Path) -> list[str]:
    return read_text(path).splitlines() if path.exists() else []


def _write(path: Path, lines: Iterable[str]) -> None:
    output_files.check_writable(path)
    output_files.write(path, (f"{line}\n" for line in lines))
