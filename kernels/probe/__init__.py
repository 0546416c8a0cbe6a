"""The known-answer probe: a listed device may still fail every build."""

import numpy as np

from kernels.errors import DriverError, Unsupported
from kernels.planning.plan import GROUP_SIZE, Launch, Plan, Program
from kernels.runtime.buffers import Image
from kernels.runtime.device import Device

_COUNT = 4 * GROUP_SIZE
_PLAN = Plan((Launch.over(_COUNT, Program(("probe/probe.cl",)), "probe", _COUNT, "values", "answers"),))


def probe(device: Device) -> None:
    """Raise `DriverError` unless the device builds a kernel and gets its answer right.

    It also finds out whether a store past a tensor reaches the guard band.
    """
    if lacks := device.arithmetic_lacks():
        raise DriverError(f"its f32 arithmetic lacks {' and '.join(lacks)}, which clfarm's bounds assume")
    positions = np.arange(_COUNT, dtype=np.float32)
    values = positions * 7 % 101
    expected = 3 * values + positions
    arrays = {"values": values, "answers": np.full(2 * _COUNT, np.nan, np.float32)}
    try:
        plan = device.prepare(_PLAN)
    except Unsupported as error:
        raise DriverError(f"the known-answer probe cannot run, since {error}") from None
    images = {name: Image(array.view(np.uint8), 0, values.nbytes) for name, array in arrays.items()}
    device.execute(plan, buffers := device.upload(images))
    answers = buffers.read_back()["answers"].view(np.float32)
    if wrong := np.count_nonzero(answers[:_COUNT] != expected):
        raise DriverError(f"the known-answer probe got {wrong} of {_COUNT} numbers wrong")
    is_seen = device.simulation.complaint() if device.simulation else answers[_COUNT] == 1
    device.hides_stray_stores = not is_seen
    if device.facts.kind == "cpu":  # A driver that works on a copy leaves the host's answers as they were.
        device.execute(plan, buffers := device.upload(images, protected="start"))
        device.can_protect = np.array_equal(
            buffers.read_back()["answers"].view(np.float32)[:_COUNT], expected
        )
