"""`--json`: one object a line. Fields are only ever added."""

from collections.abc import Iterable, Iterator

import msgspec

from farm.records import Result, Run
from workers.protocol import Pulse, Unit


def line(fields: dict[str, object]) -> str:
    return msgspec.json.encode(fields).decode() + "\n"


def unit_fields(unit: Unit) -> dict[str, object]:
    facts = unit.facts
    return {
        "device": facts.title,
        "model": facts.model,
        "driver": facts.driver,
        "unit": unit.id,
        "worker": unit.worker,
    }


def device_line(unit: Unit, pulse: Pulse | None) -> str:
    facts = unit.facts
    about = {"kind": facts.kind, "platform": facts.platform, "memory": facts.memory}
    place = {"capabilities": sorted(facts.capabilities), "host": unit.host, "tags": unit.tags}
    health = (
        {"state": pulse.state, "case": pulse.case or None, "problem": pulse.problem or None} if pulse else {}
    )
    return line({**unit_fields(unit), **about, **place, **health})


def result_lines(run: Run, results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        finding = result.finding
        yield line(
            {
                "case": result.case.id,
                **unit_fields(result.unit),
                "kernel": finding.kernel,
                "outcome": finding.outcome,
                "verdict": result.verdict,
                "message": finding.message,
                "attempts": len(result.attempts),
                "bound_used": finding.bound_used,
                "time_us": finding.time_us,
                "flops": finding.flops,
                "notes": finding.notes,
                "evidence": result.attempt.evidence,
                "suite": result.case.suite,
                "run": run.id,
            }
        )
