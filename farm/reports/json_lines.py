"""`--json`: one object a line. Fields are only ever added."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import asdict

from farm.model.records import Result, Run
from farm.model.scoreboard import Score, status_name
from suites.model.case import Timing
from suites.model.expectations import KnownFailure
from workers.protocol import Heartbeat, Unit

if TYPE_CHECKING:
    from farm.analysis.explanation import Explanation
    from farm.bisection.bisector import Bisection
    from farm.triage.experiments import Experiment
    from farm.triage.groups import Group
    from farm.triage.minimal_case import MinimalCase
    from farm.triage.soak import Soak


def line(**fields: object) -> str:
    return msgspec.json.encode(fields).decode() + "\n"


def model_fields(unit: Unit) -> dict[str, object]:
    return {"device": unit.facts.title, "model": unit.facts.model, "driver": unit.facts.driver}


def unit_fields(unit: Unit) -> dict[str, object]:
    where = {"unit": unit.id, "worker": unit.worker}
    return {**model_fields(unit), "driver_hash": unit.facts.driver_hash or None, **where}


def device_line(unit: Unit, heartbeat: Heartbeat | None) -> str:
    return line(**device_fields(unit, heartbeat))


def device_fields(unit: Unit, heartbeat: Heartbeat | None) -> dict[str, object]:
    facts, health = unit.facts, dict[str, object]()
    about = {"kind": facts.kind, "platform": facts.platform, "memory": facts.memory}
    place = {"capabilities": sorted(facts.capabilities), "host": unit.host, "tags": unit.tags}
    software = {"release": unit.release, "programs": [name for name, _ in unit.programs]}
    if heartbeat:
        health = {"state": heartbeat.state, "case": heartbeat.case or None}
        health |= {"problem": heartbeat.problem or None, "reservation": heartbeat.reservation}
    return {**unit_fields(unit), **about, **place, **software, **health}


def result_lines(run: Run, results: Iterable[Result]) -> Iterator[str]:
    return (line(**result_fields(run, result)) for result in results)


def result_fields(run: Run, result: Result) -> dict[str, object]:
    finding = result.finding
    programs = (
        part.request.program
        for part in run.parts
        if part.request.program and result.case.number in part.numbers
    )
    return dict(
        case=result.case.id,
        **unit_fields(result.unit),
        kernel=finding.kernel,
        outcome=finding.outcome,
        verdict=result.verdict,
        message=finding.message,
        attempts=sum(not attempt.void for attempt in result.attempts),
        voided=[f"{a.unit.id}: {a.void}" for a in result.attempts if a.void],
        bound_used=finding.bound_used,
        time_us=finding.time_us,
        flops=finding.flops,
        on_matrix_units=finding.on_matrix_units,
        also_passed=finding.also_passed,
        timings=[_timing_fields(timing, finding.flops) for timing in finding.timings],
        curve=finding.curve,
        slowdown=finding.slowdown,
        listed_at=finding.listed_at,
        known=finding.known and known_fields(finding.known),
        notes=finding.notes,
        hard_sets=finding.hard_sets,
        failed_on=finding.failed_on,
        checked=finding.checked,
        digest=finding.digest,
        data_version=finding.data_version,
        diagnosis=finding.diagnosis and asdict(finding.diagnosis),
        evidence=result.attempt.evidence,
        program=next(programs, None),
        build=finding.build,
        suite=result.case.suite,
        run=run.id,
        labels=run.request.labels,
        finished_at=result.attempts[-1].finished or run.finished,
    )


def known_fields(known: KnownFailure) -> dict[str, object]:
    return {key: value or None for key, value in asdict(known).items()} | {"expired": known.has_expired}


def run_line(run: Run, score: Score) -> str:
    return line(**run_fields(run, score))


def score_fields(score: Score) -> dict[str, object]:
    return {"pass": score.passed, "red": score.red, "known": score.excused, "other": score.not_run}


def run_fields(run: Run, score: Score) -> dict[str, object]:
    return {
        "run": run.id,
        "status": status_name(run, score),
        "schedule": run.schedule,
        "sources": run.request.subject,
        "labels": run.request.labels,
        "started": run.started,
        "finished": run.finished,
        "user": run.user or None,
        **score_fields(score),
        "missing": run.expected - score.done - run.left_out,
        "left_out": run.left_out,
        "against": run.gate.against,
        "gaps": run.gaps,
        "slowdowns": [asdict(each) | {"target": run.targets[each.target].title} for each in run.slowdowns],
    }


def _timing_fields(timing: Timing, flops: int) -> dict[str, object]:
    rates = {"gflops": flops / timing.median_us / 1000, "gbps": timing.nbytes / timing.median_us / 1000}
    measured = {"median_us": timing.median_us, "spread": timing.spread, "laps": timing.laps}
    return {"kernel": timing.kernel, **measured, **rates, "host_clock": timing.host_clock}


def explanation_lines(case_id: str, explanations: Iterable["Explanation"]) -> Iterator[str]:
    for explanation in explanations:
        place = {"case": case_id, "operation": explanation.operation.name, **unit_fields(explanation.unit)}
        for ranking in explanation.rankings:
            launches = [
                {"global": launch.global_size, "local": launch.local_size} for launch in ranking.launches
            ]
            yield line(**place, **ranking._asdict() | {"launches": launches})


def group_line(run: Run, group: "Group") -> str:
    return line(**group_fields(run, group))


def group_fields(run: Run, group: "Group") -> dict[str, object]:
    return {
        "cases": group.cases,
        "kernel": group.kernel,
        "pattern": group.pattern,
        "message": group.message,
        "failed_on": group.failed_on,
        "blame": group.blame.culprit,
        "reason": group.blame.reason,
        "shared": group.shared,
        "first_run": group.origin and group.origin.first,
        "last_good_run": group.origin and group.origin.last_good,
        "changes": group.origin.changes if group.origin else [],
        "diff": group.origin.diff if group.origin else [],
        "intermittent": group.is_intermittent,
        "known": [known_fields(reason) for reason in group.reasons],
        "units": [unit.id for unit in group.units],
        "run": run.id,
    }


def minimal_case_line(minimal: "MinimalCase") -> str:
    smallest, neighbour = minimal.smallest, minimal.neighbour
    finding = smallest.finding
    return line(
        case=smallest.case.id,
        sizes=smallest.sizes,
        **unit_fields(minimal.result.unit),
        kernel=finding.kernel,
        outcome=finding.outcome,
        message=finding.message,
        neighbour=neighbour and {"case": neighbour.case.id, "sizes": neighbour.sizes},
        tried=minimal.tried,
    )


def build_line(file: str, result: Result) -> str:
    finding = result.finding
    built = {"kernels": (finding.kernel or "").split(), "warnings": finding.notes}
    return line(
        file=file, **unit_fields(result.unit), outcome=finding.outcome, message=finding.message, **built
    )


def experiment_line(case_id: str, experiment: "Experiment") -> str:
    result, (failed, tries) = experiment.result, experiment.tries
    return line(
        case=case_id,
        experiment=experiment.name,
        effect=experiment.effect,
        meaning=experiment.meaning,
        failed=failed,
        tries=tries,
        **(unit_fields(result.unit) if result else {}),
        kernel=result and result.finding.kernel,
        outcome=result and result.finding.outcome,
        message=result and result.finding.message,
    )


def bisection_line(found: "Bisection") -> str:
    return line(
        case=found.case,
        first_bad=None if found.suspects[1:] else found.suspects[0],
        suspects=found.suspects,
        unit=found.unit,
        runs=found.runs,
        steps=[{"revision": revision, **judged._asdict()} for revision, judged in found.steps.items()],
    )


def soak_lines(soak: "Soak") -> Iterator[str]:
    for each in soak.units:
        counts = {"results": each.results, "mismatches": each.mismatches, "failures": each.failures}
        yield line(**unit_fields(each.unit), **counts, rate=each.rate)
