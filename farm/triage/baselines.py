"""Updates a folder of expectations from a run. Lines about cases that the run lacks are kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from farm import output_files
from farm.config.expectations import baseline_line, read_expectations, without_comment
from farm.config.known_failures import FLAKE_COMMENT, as_field
from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Result, Run, Verdict
from farm.model.verdicts import baseline_status, how_it_fails
from kernels.devices import DeviceFacts
from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.case import Outcome
from suites.model.expectations import Expected, KnownFailure, Line, scopes_of
from suites.model.ordinals import without_ordinal


class Acceptance(NamedTuple):
    known: KnownFailure = KnownFailure()  # For the lines that are added.
    updates_lines: bool = False  # Its reason also goes to the failures that are listed already.

    @classmethod
    def of(cls, run: Run, reason: KnownFailure | None = None, updates_lines: bool = False) -> "Acceptance":
        since = date.fromtimestamp(run.started).isoformat()
        return cls(replace(reason or KnownFailure(), since=since), updates_lines)

    def added_to(self, earlier: Line | None, how: str = "") -> KnownFailure:
        """An earlier line keeps its age, and what is not given anew."""
        old = asdict(earlier.known) if earlier else {}
        given = {key: value or old.get(key, "") for key, value in asdict(self.known).items()}
        return KnownFailure(**given | {"how": how, "since": old.get("since") or self.known.since})


def accept(
    results: Sequence[Result], run: Run, history: History, folder: Path, by_driver: bool, how: Acceptance
) -> tuple[list[str], list[str]]:
    """Accept some of a run's results. Their twins' count too, so that no baseline hides a faulty unit."""
    wanted = {(result.case.number, result.unit.twin_key) for result in results}
    alike = [
        twin
        for number in dict.fromkeys(result.case.number for result in results)
        for twin in history.results_of(run, number)
        if (number, twin.unit.twin_key) in wanted
    ]
    drivers = {unit.twin_key for units in Columns(history, run).units() for unit in units}
    changes, left_out = list[str](), list[str]()
    for model, count in sorted(Counter(model for model, _ in drivers).items()):
        own = [result for result in alike if result.unit.facts.model == model]
        more_changes, more_left_out = write_baselines(own, folder, by_driver or count > 1, how)
        changes, left_out = changes + more_changes, left_out + more_left_out
    return changes, left_out


def write_baselines(
    results: Iterable[Result], folder: Path, by_driver: bool, acceptance: Acceptance | None = None
) -> tuple[list[str], list[str]]:
    """Return a line for each file that was changed, and one for each case that was left out."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and a folder is needed")
    changes, left_out, acceptance = list[str](), list[str](), acceptance or Acceptance()
    stored = read_expectations(folder) if folder.exists() else ()
    seen: defaultdict[str, defaultdict[str, set[Line]]] = defaultdict(lambda: defaultdict(set))
    flakes: defaultdict[str, set[str]] = defaultdict(set)
    devices: dict[str, DeviceFacts] = {}
    for result in results:
        key, case_id = scopes_of(result.unit.facts)[-1], without_ordinal(result.case.id)
        devices[key] = result.unit.facts
        if result.verdict is Verdict.FLAKY or (
            result.verdict is Verdict.KNOWN_FLAKE and acceptance.updates_lines
        ):
            flakes[key].add(case_id)
        elif result.finding.outcome is not Outcome.SKIPPED and result.verdict is not Verdict.KNOWN_FLAKE:
            seen[key][case_id].update(_lines_for(result))

    for key, device in devices.items():
        has_rivals = sum(other.model == device.model for other in devices.values()) > 1
        is_specific = by_driver or has_rivals or any(each.scope == key for each in stored)
        scope, wanted = key if is_specific else device.model, {}
        for case_id, lines in seen[key].items():
            if len({line.status for line in lines}) == 1:
                ways = {way for line in lines for way in line.known.how.split("+")}
                wanted[case_id] = replace(lines.pop(), known=KnownFailure(how="+".join(sorted(ways))))
            else:
                left_out.append(
                    f"{case_id} does not end the same way each time on {device.model}, so it is left out"
                )
        inherited = Expected((each for each in stored if each.scope != scope), device)
        changes += _update_fails(folder / f"{scope}-fails.txt", wanted, inherited, acceptance)
        changes += _add_flakes(
            folder / f"{scope}-flakes.txt", flakes[key], Expected(stored, device), acceptance
        )
    return changes, left_out


def _lines_for(result: Result) -> Iterator[Line]:
    """One for each status among its attempts."""
    case_id = without_ordinal(result.case.id)
    if result.verdict is Verdict.OK:  # As is `unimplemented`, where it is allowed.
        yield Line(case_id, "", "Pass")
        return
    version = result.finding.data_version if result.has_failed else 1
    for status in set(map(baseline_status, result.outcomes)):
        yield Line(case_id, "", status or "Pass", version, KnownFailure(how=how_it_fails(result)))


def _covers(line: Line | None, seen: Line) -> bool:
    return line.status == seen.status and line.known.allows(seen.known.how) if line else seen.status == "Pass"


def _update_fails(
    path: Path, wanted: dict[str, Line], inherited: Expected, acceptance: Acceptance
) -> Iterator[str]:
    texts = _texts(path)
    parsed = [baseline_line(text, str(path)) for text in texts]
    own = {line.text: (line, text) for line, text in zip(parsed, texts, strict=True) if line.status}
    added, removed = {}, set()
    for case_id, seen in wanted.items():
        (line, text), general = own.get(case_id, (None, "")), inherited.failure(case_id)
        gets_reason = acceptance.updates_lines and seen.status != "Pass"
        # A case that a more general baseline lists, and that passes here, needs a line that says so.
        is_needed = gets_reason or not _covers(general, seen)
        if line and _covers(line, seen) and not gets_reason and (is_needed or seen.status != "Pass"):
            continue
        removed |= {case_id} if line else set()
        if is_needed:
            known = acceptance.added_to(line or general, seen.known.how)
            field = as_field(known, seen.data_version) if seen.status != "Pass" else ""
            comment = text.strip().removeprefix(without_comment(text))
            added[case_id] = ",".join(filter(None, (case_id, seen.status, field))) + comment
    if added or removed or not path.exists():
        kept = (text for line, text in zip(parsed, texts, strict=True) if line.text not in removed)
        _write(path, [*kept, *(text for _, text in sorted(added.items()))])
        changed = len(removed & added.keys())
        also = f", {changed:,} changed" if changed else ""
        yield f"{path}: {len(added) - changed:,} added, {len(removed) - changed:,} removed{also}"


def _add_flakes(path: Path, cases: set[str], expected: Expected, acceptance: Acceptance) -> Iterator[str]:
    listed = {f"^{re.escape(case_id)}$": expected.flake(case_id) for case_id in sorted(cases)}
    new = {pattern: line for pattern, line in listed.items() if acceptance.updates_lines or not line}
    if not new:
        return
    texts = _texts(path)
    following = zip(texts, [*texts[1:], ""], strict=False)
    kept = [
        text for text, below in following if (below if text.startswith(FLAKE_COMMENT) else text) not in new
    ]
    for pattern, earlier in new.items():
        field = as_field(acceptance.added_to(earlier))
        kept += [FLAKE_COMMENT + field, pattern] if field else [pattern]
    _write(path, kept)
    yield f"{path}: {len(new):,} added"


def _texts(path: Path) -> list[str]:
    return read_text(path).splitlines() if path.exists() else []


def _write(path: Path, lines: Iterable[str]) -> None:
    output_files.check_writable(path)
    output_files.write(path, (f"{line}\n" for line in lines))
