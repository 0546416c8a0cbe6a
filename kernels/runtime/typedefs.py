"""Asks the compiler which type a typedef stands for. A kernel's signature gives only the typedef's name."""

import numpy as np
import pyopencl as cl
from msgspec.structs import replace

from kernels.errors import DriverError
from kernels.planning.plan import Program
from kernels.runtime.compiler import Compiler

# -1 / 2 is 0 in a signed type, has its low bits set in an unsigned one, and is negative in a float.
_PROBE = """
__kernel void clfarm_typedef(__global uchar *clfarm_sizes, __global {name} *clfarm_value)
{{
    clfarm_sizes[0] = sizeof({name});
    clfarm_sizes[1] = vec_step({name});
    *clfarm_value = ({name})(-1) / ({name})2;
}}
"""
_LARGEST = 128  # Bytes of a double16.
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {2: "half", 4: "float", 8: "double"}


def underlying_type(compiler: Compiler, queue: cl.CommandQueue, program: Program, name: str) -> str | None:
    """None for a struct, and for anything else that is no scalar or vector."""
    try:
        probe = compiler.build(replace(program, text=program.text + _PROBE.format(name=name)))
    except DriverError:
        return None
    sizes, value = np.zeros(2, np.uint8), np.zeros(_LARGEST, np.uint8)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, array.size) for array in (sizes, value)]
    cl.Kernel(probe, "clfarm_typedef")(queue, (1,), None, *buffers)
    for array, buffer in zip((sizes, value), buffers, strict=True):
        cl.enqueue_copy(queue, array, buffer)
    width = int(sizes[1])
    size = int(sizes[0]) // width
    scalar = f"u{_INTEGERS[size]}" if value[0] else _FLOATS[size] if value[size - 1] else _INTEGERS[size]
    return scalar + (str(width) if width > 1 else "")
