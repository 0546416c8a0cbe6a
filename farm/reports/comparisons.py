"""`compare --json` and `history --json`: one object a line. Fields are only ever added."""

import math
from collections.abc import Iterable, Iterator

from farm.analysis.changes import ChangeKind, word_for
from farm.analysis.comparison import RunComparison, TargetPair
from farm.analysis.sides import ComparedTarget
from farm.analysis.speed import KernelPair, SpeedChange
from farm.analysis.timeline import Point, Timeline
from farm.reports.json_lines import line, unit_fields


def comparison_lines(comparison: RunComparison) -> Iterator[str]:
    """Yield a line for each change, and then the summary."""
    for pair in comparison.pairs:
        where = _where(pair)
        for kind in ChangeKind:
            for change in comparison.changes(pair, kind):
                outcomes = {"before": word_for(change.before), "after": word_for(change.after)}
                what = _what(kind, change.case, change.kernels)
                yield line(**what, **outcomes, message=change.message, **where)
        for shift in pair.speeds.shifts:
            if shift.kind:
                case = shift.time_pairs[0].case if len(shift.time_pairs) == 1 else None
                cases = [times.case for times in shift.time_pairs]
                yield line(**_what(shift.kind, case, shift.kernels), **_size(shift), cases=cases, **where)
    logs = [ratio for pair in comparison.pairs for ratio in pair.speeds.picks]
    yield line(
        kind="summary",
        status=comparison.status.name.lower(),
        run_before=comparison.before.run.id,
        run=comparison.after.run.id,
        counts={kind: comparison.counts[kind] for kind in ChangeKind if comparison.counts[kind]},
        geomean=math.exp(sum(logs) / len(logs)) if logs else None,
        devices=list(map(_pair_fields, comparison.pairs)),
        gaps=comparison.gaps,
        remarks=comparison.remarks,
    )


def _what(kind: ChangeKind, case: str | None, kernels: KernelPair) -> dict[str, object]:
    return {"kind": kind, "worse": kind.is_worse, "case": case, **_kernel_fields(kernels)}


def _kernel_fields(kernels: KernelPair) -> dict[str, object]:
    return {"kernel": kernels.after, "kernel_before": kernels.before, "kernel_changed": kernels.change}


def _size(shift: SpeedChange) -> dict[str, object]:
    return {"ratio": shift.ratio, "floor": shift.floor, "limit": shift.limit}


def _where(pair: TargetPair) -> dict[str, object]:
    def fields(place: ComparedTarget, suffix: str) -> dict[str, object]:
        models = ", ".join(sorted(place.models))
        named = {"device": place.target.title, "model": models, "driver": place.driver}
        named["driver_hash"] = ", ".join(place.hashes)
        return {name + suffix: value for name, value in named.items()}

    return fields(pair.after, "") | fields(pair.before, "_before")


def _pair_fields(pair: TargetPair) -> dict[str, object]:
    speeds = pair.speeds
    return {
        **_where(pair),
        "driver_changed": pair.driver_changed,
        "compared": pair.compared,
        "counts": dict(pair.counts),
        "timed": len(speeds.picks),
        "geomean": speeds.geomean,
        "noise": math.expm1(speeds.noise.whole.typical) if speeds.noise.is_measured else None,
        "speeds": [
            {**_kernel_fields(shift.kernels), "timed": len(shift.time_pairs), **_size(shift)}
            for shift in speeds.shifts
            if shift.is_whole
        ],
        "changed_kernels": [
            {**_kernel_fields(kernels), "count": count, "diff": pair.diffs.get(kernels, ())}
            for kernels, count in pair.kernels.items()
        ],
        "one_case_in": pair.stride,
    }


def timeline_lines(timelines: Iterable[Timeline]) -> Iterator[str]:
    return (line(**point_fields(point)) for timeline in timelines for point in timeline.points)


def point_fields(point: Point) -> dict[str, object]:
    result, finding = point.result, point.result.finding
    return dict(
        case=result.case.id,
        run=point.run.id,
        started=point.run.started,
        **unit_fields(result.unit),
        kernel=finding.kernel,
        outcome=finding.outcome,
        verdict=result.verdict,
        time_us=finding.time_us,
        perf=bool(finding.timings),
        driver_changed=point.driver_changed,
        kernel_changed=point.kernel_changed,
        diff=point.diff,
        labels=point.run.request.labels,
        schedule=point.run.schedule,
    )
