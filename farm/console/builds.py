"""What `clfarm build` prints."""

import itertools
from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console.cells import BAD, GOOD, QUIET, text
from farm.model.records import Result
from farm.printable import counted

_MOST_LINES = 12  # Of a compiler's log.


def build_lines(results: Sequence[tuple[str, Result]]) -> Iterator[Text]:
    for file, own in itertools.groupby(results, key=lambda pair: pair[0]):
        yield text(file, "bold")
        for _, result in own:
            finding, facts = result.finding, result.unit.facts
            device = f" on {facts.title}, driver {facts.driver}"
            if result.has_failed:
                yield text("  refused", BAD) + text(device)
            else:
                yield text("  builds", GOOD) + text(
                    f"{device}: {counted(len((finding.kernel or '').split()), 'kernel')}"
                )
            log = finding.message.splitlines() if result.has_failed else finding.notes
            yield from (text(f"    {line}", QUIET) for line in log[:_MOST_LINES])
            if len(log) > _MOST_LINES:
                yield text(f"    and {counted(len(log) - _MOST_LINES, 'more line')}, which --json has", QUIET)
    refused = sum(result.has_failed for _, result in results)
    yield text(f"{counted(len(results), 'build')}: {refused or 'none'} refused", BAD if refused else GOOD)
