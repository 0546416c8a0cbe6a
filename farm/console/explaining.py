"""What `clfarm explain` prints."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Cell, columns, device_time, text
from farm.explanation import Explanation, Standing
from kernels.selection.tunings import Variant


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
        for standing in explanation.standings:
            yield from _tuning_lines(standing, explanation.unit.facts.driver)
        if not any(standing.picked for standing in explanation.standings):
            yield text(
                f"{forced} is forced and does not fit, so nothing runs" if forced else "no kernel fits", BAD
            )


def _tuning_lines(standing: Standing, driver: str) -> Iterator[Text]:
    variant = Variant(standing.kernel, {**(standing.tunables or {})})
    if tuning := standing.tuning:
        origin = "" if tuning.driver == driver else f", inherited from driver {tuning.driver}"
        if tuning.time_us is None:
            yield text(f"{standing.kernel} had no right setting in its tuning{origin}", DOUBTFUL)
        elif standing.untuned_pick:
            yield text(f"a tuning decided{origin}: {variant} took {device_time(tuning.time_us)}", GOOD)
            yield text(f"untuned, the pick is {standing.untuned_pick}")
        else:
            yield text(f"tuned{origin}: {variant} took {device_time(tuning.time_us)}", QUIET)
    elif standing.stale:
        yield text(f"{standing.kernel} has changed since its tuning, which no longer counts", DOUBTFUL)
    elif standing.picked and standing.tunables:
        yield text(f"not tuned: {variant}", QUIET)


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
