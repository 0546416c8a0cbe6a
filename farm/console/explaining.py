"""What `clfarm explain` prints."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Cell, columns, text
from farm.explanation import Explanation, Standing


def explanation_lines(
    case_id: str, explanations: Sequence[Explanation], forced: str | None
) -> Iterator[Text]:
    operation = explanations[0].operation
    yield text(case_id, "bold")
    yield text(f"{operation.name}, with the features: {', '.join(sorted(operation.features())) or 'none'}")
    tensors = operation.tensors().items()
    yield text(", ".join(f"{name} {t.dtype}[{'x'.join(map(str, t.shape))}]" for name, t in tensors), QUIET)
    for explanation in explanations:
        yield from (Text(), text(f"{explanation.device}, driver {explanation.unit.facts.driver}", "bold"))
        rows: list[list[Cell]] = [["", "rank", "kernel", "priority", "dispatch, or the reason against it"]]
        yield from columns([*rows, *map(_row, explanation.standings)], "<><><")
        if not any(standing.picked for standing in explanation.standings):
            yield text(
                f"{forced} is forced and does not fit, so nothing runs" if forced else "no kernel fits", BAD
            )


def _row(standing: Standing) -> list[Cell]:
    if standing.reason is not None:
        return ["", "-", text(standing.kernel, QUIET), "", text(standing.reason, DOUBTFUL)]
    dispatch = f"{len(standing.launches)} launches"
    if len(standing.launches) == 1:
        launch = standing.launches[0]
        dispatch = f"global {_sizes(launch.global_size)}, local {_sizes(launch.local_size)}"
    name = text(standing.kernel, GOOD if standing.picked else "")
    return [
        text("pick" * standing.picked, GOOD),
        str(standing.rank),
        name,
        f"{standing.priority:g}",
        dispatch,
    ]


def _sizes(sizes: Sequence[int] | None) -> str:
    return f"({', '.join(map(str, sizes))})" if sizes else "left to the driver"
