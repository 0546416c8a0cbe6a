"""`experiment --json`. Fields are only ever added."""

from farm.reports.json_lines import line, unit_fields
from farm.triage.experiments import Experiment


def experiment_line(case_id: str, experiment: Experiment) -> str:
    result, (failed, tries) = experiment.result, experiment.tries
    return line(
        {
            "case": case_id,
            "experiment": experiment.name,
            "effect": experiment.effect,
            "meaning": experiment.meaning,
            "failed": failed,
            "tries": tries,
            **(unit_fields(result.unit) if result else {}),
            "kernel": result and result.finding.kernel,
            "outcome": result and result.finding.outcome,
            "message": result and result.finding.message,
        }
    )
