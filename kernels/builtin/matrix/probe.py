"""The known-answer probe of a device's matrix units."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from kernels.builtin.matrix.method import LARGEST, ON_MATRIX_UNITS
from kernels.builtin.tuned.product import Matrix, Product, Term
from kernels.descriptors.tensor import DataType
from kernels.devices import MATRIX
from kernels.errors import DriverError, Unsupported
from kernels.runtime.buffers import Image
from kernels.runtime.device import Device

_ROWS, _COLUMNS, _DEPTH = 128, 256, 160  # One tile, and enough terms to go round all its stages.


def probe_matrix_units(device: Device) -> None:
    """Takes the capability away unless the probe builds and gives the known answer."""
    if MATRIX not in device.facts.capabilities:
        return
    with suppress(DriverError, Unsupported):  # As from a driver that is too old for the instructions.
        if not (wrong := _wrong_answers(device)):
            return
        device.matrix_fault = f"its matrix units got {wrong:,} of {_ROWS * _COLUMNS:,} known answers wrong"
    device.facts = replace(device.facts, capabilities=device.facts.capabilities - {MATRIX})


def _wrong_answers(device: Device) -> int:
    """Of a product of small whole numbers, with the setting that takes the most local memory."""
    a = np.arange(_ROWS * _DEPTH, dtype=np.float32).reshape(_ROWS, _DEPTH) % 13 - 6
    b = np.arange(_DEPTH * _COLUMNS, dtype=np.float32).reshape(_DEPTH, _COLUMNS) % 11 - 5
    arrays = {"a": a.astype(np.float16), "b": b.astype(np.float16), "c": np.full_like(a @ b, np.nan)}
    term = Term(Matrix("a", DataType.F16, 0, _DEPTH, 1), Matrix("b", DataType.F16, 0, _COLUMNS, 1), _DEPTH)
    product = Product(_ROWS, _COLUMNS, (term,), Matrix("c", DataType.F32, 0, _COLUMNS, 1))
    setting = dict(zip(ON_MATRIX_UNITS.space, (*LARGEST.values, 1), strict=True))
    plan = device.prepare(ON_MATRIX_UNITS.plan(product, device.facts, setting))
    images = {name: Image(array.ravel().view(np.uint8), 0, array.nbytes) for name, array in arrays.items()}
    device.execute(plan, buffers := device.upload(images))
    return int(np.count_nonzero(buffers.read_back()["c"].view(np.float32) != (a @ b).ravel()))
