"""One execution as files, which `kernels/runtime/replay.py` reads. See docs/reference/formats.md."""

import io
import json
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Tensor
from kernels.errors import DriverError, Unsupported
from kernels.planning.arguments import Argument, Number
from kernels.runtime import replay
from kernels.runtime.device import Device
from suites.checking.memory import Memory
from suites.checking.storage import numbers_of
from suites.debug.limits import limits_of
from suites.execution.observer import Execution

_MOST_BYTES = 96 << 20  # They pass through the server's memory.


def files_of(execution: Execution, device: Device, builds: bool) -> dict[str, bytes]:
    _require_small(sum(tensor.nbytes for tensor in execution.tensors.values()))
    plan = execution.plan
    if builds:  # It may not have run, and its arguments get their types only now.
        with suppress(DriverError):
            plan = device.prepare(plan)
    programs = list(dict.fromkeys(launch.program for launch in plan.launches))
    files = {f"kernel{n}.cl": program.source().encode() for n, program in enumerate(programs)}
    for n, program in enumerate(programs if builds else ()):
        log, binary = device.compiler.inspect(program)
        files |= {f"kernel{n}.log": log.encode()} | ({f"kernel{n}.bin": binary} if binary else {})

    images = Memory(execution.tensors, execution.inputs, device.facts.alignment).host_images
    arrays = io.BytesIO()
    named: dict[str, Any] = {f"{name}.image": image.data for name, image in images.items()}
    named.update(_outputs(execution, device.facts.alignment))
    np.savez_compressed(arrays, **named)
    _require_small(arrays.tell())

    arguments = (argument for launch in plan.launches for argument in launch.arguments)
    has_objects = any(launch.place for launch in plan.launches) or any(
        isinstance(a, Struct) for a in arguments
    )
    has_nibbles = any(tensor.dtype.bits == 4 for tensor in execution.tensors.values())
    description = {
        "format": 2 if has_objects or has_nibbles else 1,
        "device": msgspec.to_builtins(device.facts),
        "system": _system(),
        "library": os.environ.get("OCL_ICD_VENDORS", ""),
        "environment": replay.driver_settings(os.environ),
        "protected": execution.protected if execution.strayed else None,
        "programs": [{"source": f"kernel{n}.cl", "options": p.options} for n, p in enumerate(programs)],
        "buffers": {name: _buffer(tensor, images[name].start) for name, tensor in execution.tensors.items()},
        "launches": [
            {
                "program": programs.index(launch.program),
                "entry": launch.entry,
                "global": launch.global_size,
                "local": launch.local_size,
                "arguments": [_described(argument) for argument in launch.arguments],
            }
            for launch in plan.launches
        ],
    }
    files["launches.json"] = json.dumps(description, indent=1).encode()
    files["data.npz"] = arrays.getvalue()
    return files


def _described(argument: Argument) -> object:
    """Where the program does not build, a number has no type yet, and is taken as an `int` or a `float`."""
    return argument.value if isinstance(argument, Number) else msgspec.to_builtins(argument)


def _require_small(size: int) -> None:
    if size > _MOST_BYTES:
        sizes = f"it takes {size >> 20} MiB, and a reproducer holds {_MOST_BYTES >> 20}"
        raise Unsupported(f"{sizes}; `clfarm shrink` it first")


def _buffer(t: Tensor, start: int) -> dict[str, Any]:
    return {"role": t.role, "type": t.dtype, "shape": t.shape, "start": start, "size": t.nbytes}


def _outputs(execution: Execution, alignment: int) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, limits in limits_of(execution).items():
        dtype = execution.tensors[name].dtype
        yield f"{name}.places", _offsets(execution.tensors[name], alignment)
        yield from ((f"{name}.{field}", array) for field, array in limits._asdict().items())
        if execution.outputs:
            yield f"{name}.got", execution.outputs[name].astype(np.float64)
        if dtype.size <= 2:  # numpy alone knows neither bf16 nor f8.
            with np.errstate(invalid="ignore"):
                codes = np.arange(2**dtype.bits, dtype=f"u{dtype.size}")
                yield f"{name}.values", numbers_of(codes, dtype).astype(np.float32)


def _offsets(tensor: Tensor, alignment: int) -> NDArray[np.int32]:
    """Where in the buffer each element lies, found by laying out the elements' own numbers."""
    numbers = np.arange(1, tensor.elements + 1, dtype=np.int32).reshape(tensor.shape)
    image = Memory({"": replace(tensor, dtype=DataType.S32)}, {"": numbers}, alignment).host_images[""]
    stored = image.window.view(np.int32)
    used = np.flatnonzero((stored > 0) & (stored <= tensor.elements))
    offsets = np.zeros(tensor.elements, np.int32)
    offsets[stored[used] - 1] = used
    return offsets.reshape(tensor.shape)


def _system() -> dict[str, str]:
    facts = {"os": platform.platform(), "python": platform.python_version()}
    with suppress(OSError):
        facts["distribution"] = platform.freedesktop_os_release().get("PRETTY_NAME", "")
    return facts
