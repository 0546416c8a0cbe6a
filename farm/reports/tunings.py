"""`--json` of `clfarm tune` and `clfarm tunings`. Fields are only ever added."""

import msgspec

from farm.reports.json_lines import line, model_fields
from farm.tuning.rounds import TuningResult
from farm.tuning.search import TuningCandidate
from kernels.selection.tunings import Tuning


def _variant_fields(candidate: TuningCandidate | None) -> dict[str, object]:
    if candidate is None:
        return dict.fromkeys(("kernel", "tunables", "time_us"))
    variant = candidate.variant
    return {"kernel": variant.kernel, "tunables": variant.tunables, "time_us": candidate.time_us}


def _candidate_fields(candidate: TuningCandidate) -> dict[str, object]:
    verdict = {"outcome": candidate.outcome or "skipped", "message": candidate.message}
    return {**_variant_fields(candidate), **verdict}


def tuning_result_line(result: TuningResult) -> str:
    search = result.search
    return line(
        case=result.case,
        **model_fields(result.unit),
        **_variant_fields(search.winner if search else None),
        message=result.message,
        untuned=_candidate_fields(search.untuned) if search and search.untuned else None,
        candidates=[_candidate_fields(candidate) for candidate in search.candidates] if search else [],
        notes=list(search.notes) if search else [],
    )


def tuning_line(tuning: Tuning) -> str:
    return line(**msgspec.structs.asdict(tuning))
