"""Groups of failures, and one mismatch at close range."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, QUIET, text
from farm.model.records import Result, Run
from farm.printable import counted
from farm.reports.descriptions import details, reason_for, rerun_command
from farm.triage.experiments import Experiment
from farm.triage.groups import Group, KnownGroup
from farm.triage.minimal_case import MinimalCase
from farm.triage.shrinker import TriedCase
from suites.model.data_sets import described

_DETAILS = 8


def group_lines(run: Run, groups: Sequence[Group]) -> Iterator[Text]:
    failures = sum(len(group.results) for group in groups)
    yield text(f"Run {run.id}: {counted(failures, 'red result')} in {counted(len(groups), 'group')}")
    for number, group in enumerate(groups, 1):
        kernel = cells.with_kernel(group.kernel)
        extent = f"{counted(len(group.cases), 'case')} on {counted(len(group.units), 'unit')}"
        yield Text()
        yield Text.assemble(f"{number}. ", text(group.pattern, BAD), text(f"{kernel}: {extent}"))
        if group.message:
            yield text(f"   message: {group.message}")
        yield text(f"   blame: {group.blame.culprit.label}; {group.blame.reason}")
        if group.failed_on:
            yield text(f"   only on {described(group.failed_on)}")
        if group.shared:
            yield text(f"   only where: {group.shared}")
        if group.is_intermittent:
            yield text("   intermittent: some of them passed when tried again")
        if (origin := group.origin) and group.is_fix:
            yield text(f"   fixed since run {origin.first}")
            if origin.changes:
                yield text(f"   changed then: {'; '.join(origin.changes)}")
        elif origin and origin.last_good:
            changes = "; ".join(origin.changes) or "nothing that clfarm records"
            yield text(f"   since run {origin.first}; it passed in {origin.last_good}")
            yield text(f"   changed then: {changes}")
        elif origin:
            yield text(f"   first seen in run {origin.first}; history has no pass before it")
        yield from (
            Text("     ") + line for line in cells.diff_lines(group.origin.diff if group.origin else ())
        )
        example = group.results[0]
        yield text(f"   such as {example.case.id} on {example.unit.id}:")
        yield from (Text("     ") + line for line in mismatch_lines(example))
        yield text(f"   {rerun_command(run, example)}", "bold")


def known_group_lines(groups: Sequence[KnownGroup], first_number: int) -> Iterator[Text]:
    for number, (reason, results) in enumerate(groups, first_number):
        extent = f"{counted(len(results), 'result')}, such as {results[0].case.id}"
        style = cells.DOUBTFUL if reason.has_expired else ""
        yield Text()
        yield Text.assemble(f"{number}. ", text("known", cells.DOUBTFUL), text(f": {extent}"))
        yield text(f"   {reason_for(reason) or 'no reason is given'}", style)


def minimal_case_lines(minimal: MinimalCase) -> Iterator[Text]:
    def sized(found: TriedCase) -> str:
        sizes = ", ".join(f"{name} = {size}" for name, size in found.sizes.items())
        return f"{found.case.id} ({sizes})" if sizes else found.case.id

    result = minimal.result
    yield text(f"Tried {counted(minimal.tried, 'case')} on {result.unit.id}", QUIET)
    yield Text.assemble("Smallest ", text(result.finding.outcome, BAD), text(f": {sized(minimal.smallest)}"))
    yield from (Text("  ") + line for line in mismatch_lines(result))
    yield text(f"Nearest pass: {sized(minimal.neighbour) if minimal.neighbour else 'none was found'}")
    yield text(rerun_command(minimal.run, result), "bold")


def experiment_lines(experiment: Experiment) -> Iterator[Text]:
    effect, result, (failed, tries) = experiment.effect, experiment.result, experiment.tries
    style = {"passes": cells.GOOD, "not_run": QUIET}.get(effect, BAD)
    facts = [f"{result.finding.kernel or 'it'} on {result.unit.id}"] if result else []
    if tries > 1:
        facts.append(f"{failed} of {tries} tries failed")
    words = [experiment.meaning, f"({', '.join(facts)})" if facts else ""]
    yield Text.assemble(
        f"{experiment.name:16}",
        text(f"{effect.replace('_', ' '):9}", style),
        text(" ".join(filter(None, words))),
    )
    if result and (effect == "changes" or not experiment.meaning or result.unit.facts.kind == "simulator"):
        yield from (text(f"{'':25}{line}", QUIET) for line in result.finding.message.splitlines()[:_DETAILS])


def mismatch_lines(result: Result) -> Iterator[Text]:
    yield from map(text, list(details(result))[:_DETAILS])
    if not (diagnosis := result.finding.diagnosis):
        return
    if diagnosis.worst:
        rows = [[str(list(e.index)), e.expected, e.got, e.bound] for e in diagnosis.worst]
        yield from cells.columns([["index", "expected", "got", "bound"], *rows], "<>>>")
    yield from (text(row, QUIET) for row in diagnosis.picture)
