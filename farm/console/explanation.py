"""What `clfarm explain` prints."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.analysis.explanation import Explanation, KernelRanking
from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Rows, columns, text
from farm.printable import device_time
from kernels.selection.tunings import Variant


def explanation_lines(case_id: str, explanations: Sequence[Explanation]) -> Iterator[Text]:
    operation = explanations[0].operation
    yield text(case_id, "bold")
    yield text(f"{operation.name}, with the features: {', '.join(sorted(operation.features)) or 'none'}")
    tensors = operation.tensors.items()
    yield text(", ".join(f"{name} {t.dtype}[{'x'.join(map(str, t.shape))}]" for name, t in tensors), QUIET)
    for explanation in explanations:
        yield from (Text(), text(f"{explanation.device}, driver {explanation.unit.facts.driver}", "bold"))
        rows: Rows = [["", "rank", "kernel", "priority", "dispatch, or the reason against it"]]
        yield from columns([*rows, *map(_row, explanation.rankings)], "<><><")
        for ranking in explanation.rankings:
            yield from _tuning_lines(ranking, explanation.unit.facts.driver)
        if not any(ranking.picked for ranking in explanation.rankings):
            misfit = f"{explanation.forced} is forced and does not fit, so nothing runs"
            yield text(misfit if explanation.forced else "no kernel fits", BAD)


def _tuning_lines(ranking: KernelRanking, driver: str) -> Iterator[Text]:
    variant = Variant(ranking.kernel, {**(ranking.tunables or {})})
    if tuning := ranking.tuning:
        origin = "" if tuning.driver == driver else f", inherited from driver {tuning.driver}"
        if tuning.time_us is None:
            yield text(f"{ranking.kernel} had no right setting in its tuning{origin}", DOUBTFUL)
        elif ranking.untuned_pick:
            yield text(f"a tuning decided{origin}: {variant} took {device_time(tuning.time_us)}", GOOD)
            yield text(f"untuned, the pick is {ranking.untuned_pick}")
        else:
            yield text(f"tuned{origin}: {variant} took {device_time(tuning.time_us)}", QUIET)
    elif ranking.stale:
        yield text(f"{ranking.kernel} has changed since its tuning, which no longer counts", DOUBTFUL)
    elif ranking.picked and ranking.tunables:
        yield text(f"not tuned: {variant}", QUIET)


def _row(ranking: KernelRanking) -> list[Text | str]:
    if ranking.reason is not None:
        return ["", "-", text(ranking.kernel, QUIET), "", text(ranking.reason, DOUBTFUL)]
    dispatch = f"{len(ranking.launches)} launches"
    if len(ranking.launches) == 1:
        launch = ranking.launches[0]
        dispatch = f"global {_sizes(launch.global_size)}, local {_sizes(launch.local_size)}"
    name = text(ranking.kernel, GOOD if ranking.picked else "")
    mark = text("pick" if ranking.picked else "", GOOD)
    return [mark, str(ranking.rank), name, f"{ranking.priority:g}", dispatch]


def _sizes(sizes: Sequence[int] | None) -> str:
    return f"({', '.join(map(str, sizes))})" if sizes else "left to the driver"
