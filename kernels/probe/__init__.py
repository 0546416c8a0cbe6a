"""The known-answer probe: a listed device may still fail every build."""

import numpy as np

from kernels.errors import DriverError
from kernels.plan import GROUP_SIZE, Launch, Plan, Program
from kernels.runtime.device import Device, Image

_COUNT = 4 * GROUP_SIZE
_PLAN = Plan((Launch.over(_COUNT, Program(("probe/probe.cl",)), "probe", _COUNT, "values", "answers"),))


def probe(device: Device) -> None:
    """Raise `DriverError` unless the device builds a kernel and gets its answer right."""
    positions = np.arange(_COUNT, dtype=np.float32)
    values = positions * 7 % 101
    expected = 3 * values.reshape(-1, GROUP_SIZE)[:, ::-1].ravel() + positions
    arrays = {"values": values, "answers": np.full_like(values, np.nan)}
    images = {name: Image(array.view(np.uint8), 0, array.nbytes) for name, array in arrays.items()}
    device.prepare(_PLAN)
    answers = device.execute(_PLAN, images).buffers["answers"].view(np.float32)
    if wrong := np.count_nonzero(answers != expected):
        raise DriverError(f"the known-answer probe got {wrong} of {_COUNT} numbers wrong")
