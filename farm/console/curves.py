"""The loss of each network in training, beside the reference's."""

import math
from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console.cells import BAD, GOOD, QUIET, Rows, bar, columns, text
from farm.model.records import Result
from suites.model.case import Curve

_WIDEST, _NARROWEST = 32, 8
# Below this a loss is the square of f32's rounding, so the two curves may part.
_FLOOR = 1e-14


def curve_lines(results: Sequence[Result], width: int) -> Iterator[Text]:
    results = sorted(results, key=lambda result: result.key)
    names = [f"{result.target + 1} {result.case.id.partition('/')[2]}" for result in results]
    bars = min(_WIDEST, max(_NARROWEST, (width - max(map(len, names)) - 41) // 2))
    rows: Rows = [["Loss (log scale)", "epochs", "first", "device", "last", "reference", "last"]]
    for name, result in zip(names, results, strict=True):
        curve = result.finding.curve
        assert curve
        rows.append([name, f"{curve.epochs[-1]:,}", f"{curve.got[0]:.1e}"])
        for losses, style in ((curve.got, BAD if result.verdict.is_red else GOOD), (curve.expected, QUIET)):
            rows[-1] += [text(_drawn(losses, curve, bars), style), f"{losses[-1]:.1e}"]
    yield from (*columns(rows, "<>><><>"), Text())


def _drawn(losses: Sequence[float], curve: Curve, bars: int) -> str:
    """Draw losses on a scale that covers both the device's curve and the reference's."""
    both = [max(loss, _FLOOR) for loss in (*curve.got, *curve.expected)]
    low, extent = min(both), math.log(max(both) / min(both)) or 1.0
    bars = min(bars, len(losses))
    picked = (losses[round(place * (len(losses) - 1) / max(1, bars - 1))] for place in range(bars))
    return "".join(bar(max(loss, low), low, extent) for loss in picked)
