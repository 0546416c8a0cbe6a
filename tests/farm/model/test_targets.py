import pytest

from farm.model.request import Spread
from farm.model.targets import check_selectors, chosen, targets_of
from kernels.errors import InputError
from tests.support.records import unit

UNITS = [
    unit("gpu-box", name="A10", platform="NVIDIA CUDA", driver="550"),
    unit("gpu-box", name="A100", platform="NVIDIA CUDA", driver="550", tags=("Big",)),
    unit("gpu-box", 1, name="A100", platform="NVIDIA CUDA", driver="550"),
    unit("lab", name="A100", platform="NVIDIA CUDA", driver="580"),
    unit("gpu-box", name="EPYC", kind="cpu", platform="Portable Computing Language"),
    unit("lab", name="Simulator", kind="simulator", platform="Oclgrind"),
]


@pytest.mark.parametrize(
    ("selectors", "positions"),
    [
        ([], [0, 1, 2, 3, 4]),
        (["GPU"], [0, 1, 2, 3]),
        (["cpu", "580"], [3, 4]),
        (["a10"], [0, 1, 2, 3]),
        (["nvidia-a10"], [0]),
        (["gpu-box:nvidia-a100:1"], [2]),
        (["tag:big"], [1]),
        (["pocl"], [4]),
        (["oclgrind"], [5]),
    ],
)
def test_selectors(selectors, positions):
    assert chosen(UNITS, selectors) == [UNITS[position] for position in positions]


def test_a_selector_that_matches_nothing_lists_what_there_is():
    with pytest.raises(InputError, match="'radeon' matches no device") as caught:
        check_selectors(UNITS, ["gpu", "radeon"])
    assert all(known.id in str(caught.value) for known in UNITS)


@pytest.mark.parametrize(("spread", "count"), [(Spread.MODEL, 4), (Spread.UNIT, 5), (Spread.ANY, 1)])
def test_each_unit_serves_one_target(spread, count):
    targets = targets_of(UNITS[:5], spread)
    assert len({target.title for target in targets}) == count
    assert all(sum(target.takes(known) for target in targets) == 1 for known in UNITS[:5])
