"""`clfarm repro`: has a worker capture the execution at fault, and writes it as a folder."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import kernels.runtime
from farm import __version__
from farm.model.records import Attempt
from farm.printable import printable
from farm.runs.launcher import Launcher
from farm.triage.failing_case import FailingCase
from kernels.errors import FarmError, InputError
from suites.debug.case import DebugMode, debug_id
from suites.debug.numbering import execution_of
from suites.model.case import Outcome, Phase

_SCRIPT = Path(kernels.runtime.__file__).with_name("replay.py")
# A worker says what the files hold, but not where they go.
_NAMES = re.compile(r"kernel[0-9]+\.(cl|log|bin)|launches\.json|data\.npz")
_HANG_SECONDS = 60.0


class Capture(NamedTuple):
    attempt: Attempt  # The attempt that failed.
    files: dict[str, bytes]


def check_folder(folder: Path) -> None:
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InputError(f"--out {folder}: it exists and is no empty folder; nothing is overwritten")
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None


def captured(failing: FailingCase, launcher: Launcher) -> Capture:
    failing = failing.plain()
    tried = [failing.seen] if failing.seen else failing.tried(launcher)[1]
    if failure := next((result for result in tried if result.has_failed), None):
        failing = failing.forcing(failure.finding.kernel).on(failure.unit.id)
    failing = failing.repeated(1)

    results = failing.tried(launcher, [debug_id(DebugMode.CAPTURE, failing.case_id)])[1]
    if not (failed := next((result.attempt for result in results if result.has_failed), None)):
        seen = "; ".join(
            f"{r.finding.outcome} on {r.unit.id} {r.finding.message or ''.join(r.finding.notes)}"
            for r in results
        )
        raise FarmError(f"{failing.case_id} gives no reproducer ({seen})")
    files = failed.finding.files
    if execution := execution_of(failed.finding):
        in_build = failed.evidence and failed.evidence.phase is Phase.BUILD
        mode = DebugMode.SOURCES if in_build else DebugMode.CAPTURE
        _, (dry,) = failing.on(failed.unit.id).tried(launcher, [debug_id(mode, failing.case_id, execution)])
        if not (files := dry.finding.files):
            raise FarmError(f"{failing.case_id} could not be captured: {dry.finding.message}")
    if not files:
        is_wrong = failed.finding.outcome is Outcome.FAIL
        why = "no single launch is wrong by itself" if is_wrong else "no kernel is to blame"
        raise FarmError(f"{failing.case_id} gives no reproducer, since {why}: {failed.finding.message}")
    return Capture(failed, {name: content for name, content in files.items() if _NAMES.fullmatch(name)})


def files_for(failing: FailingCase, capture: Capture) -> dict[str, bytes]:
    try:
        timeout = failing.request.timeout or _HANG_SECONDS
        record = json.loads(capture.files["launches.json"]) | {"timeout": timeout}
        readme = _readme(failing.case_id, capture, record["system"], record["environment"])
    except (KeyError, TypeError, ValueError):
        raise FarmError(f"{capture.attempt.unit.id} sent a capture that cannot be read") from None
    texts = {"launches.json": json.dumps(record, indent=1), "README.txt": readme}
    if evidence := capture.attempt.evidence:
        texts["evidence.txt"] = (
            f"phase: {evidence.phase}\nsignal: {evidence.signal or 'none'}\n\n"
            f"backtrace:\n{evidence.backtrace}\n\nstderr:\n{evidence.stderr}"
        )
    encoded = {name: text.encode() for name, text in texts.items()}
    return capture.files | encoded | {"repro.py": _SCRIPT.read_bytes()}


def program_files(case_id: str, failure: Attempt) -> dict[str, bytes]:
    """Return the files that reproduce a failure of a user's program, on the machine that has it."""
    finding, evidence, facts = failure.finding, failure.evidence, failure.unit.facts
    if not (evidence and evidence.command):
        raise FarmError(f"{case_id} gives no command line: {finding.message}")
    place = f"{failure.unit.host} ({facts.title}, driver {facts.driver})"
    about = " ".join(f"{finding.outcome} on {place}, build {finding.build}".split())
    script = f"#!/bin/sh\n# {printable(about)}\n{evidence.command}\n"
    return {"repro.sh": script.encode(), "evidence.txt": f"{finding.message}\n\n{evidence.stderr}".encode()}


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None


def _readme(case_id: str, capture: Capture, system: dict[str, str], settings: dict[str, str]) -> str:
    finding, facts = capture.attempt.finding, capture.attempt.unit.facts
    fields = {
        "Fault": re.sub(r" #[0-9]+$", "", f"{finding.outcome}: {finding.message}"),
        "Seen": "".join(finding.notes),
        "Device": f"{facts.name}, {facts.vendor}",
        "Platform": f"{facts.platform}, {facts.platform_version}",
        "Driver": facts.driver,
        "Settings": " ".join(f"{name}={value}" for name, value in settings.items()),
        "System": ", ".join(filter(None, (system.get("distribution"), system["os"]))),
        "Case": f"{case_id}, of clfarm {__version__}",
    }
    head = "\n".join(f"{name + ':':10}{value}" for name, value in fields.items() if value)
    return f"""{head}

    pip install pyopencl numpy
    python repro.py        # exits 1 while the fault is there; --help has the options

kernelN.cl     the source, as it was compiled
kernelN.log    its build log, and beside it the binary, where the build came to an end
launches.json  build options, buffers, launches and their arguments
data.npz       NAME.image has a buffer's bytes before the run, with guard bands on both sides.
               An output also has .places (each element's index in the buffer), .expected, .low, .high and,
               where the kernel returned, .got. An element whose .low is NaN is not checked.
evidence.txt   of a crash or a hang: the signal, the backtrace and the end of standard error
"""
