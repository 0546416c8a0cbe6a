"""Runs the launches of launches.json, and checks what they store. Needs only pyopencl and numpy.

Exits 1 while the fault is there, 0 when it has gone, and 2 when it cannot tell.
"""

import argparse
import base64
import ctypes
import faulthandler
import json
import mmap
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# How the child process ends. 1 is the watchdog's.
SOUND, HUNG, CANNOT_TELL, FAULTY, NO_DEVICE = 0, 1, 2, 3, 4
WIDE_TYPES = {"f32": "f4", "f64": "f8", "s32": "i4", "u32": "u4", "s64": "i8", "u64": "u8"}
CHANNEL_TYPES = {"f32": "FLOAT", "f16": "HALF_FLOAT"} | {
    f"{letter}{bits}": f"{sign}_INT{bits}"
    for letter, sign in (("s", "SIGNED"), ("u", "UNSIGNED"))
    for bits in (8, 16, 32)
}


def driver_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that steer a driver, but for the places of its caches."""
    drivers = ("POCL_", "CUDA_", "NEO", "IGC_", "CL_CONFIG_", "RUSTICL_", "LP_", "AMD_OCL_", "OCLGRIND_")
    return {key: environment[key] for key in environment if key.startswith(drivers) and "CACHE" not in key}


def image_format(image: Mapping[str, Any]) -> tuple[Any, Any]:
    """Its format, and its type of memory object."""
    import pyopencl as cl

    order = getattr(cl.channel_order, image["order"].upper())
    channels = cl.ImageFormat(order, getattr(cl.channel_type, CHANNEL_TYPES[image["dtype"]]))
    return channels, getattr(cl.mem_object_type, image["type_name"].removesuffix("_t").upper())


def filled_image(queue: Any, image: Mapping[str, Any], window: Any) -> tuple[Any, Callable[[], object]]:
    """An image with a buffer's content, and a function that copies it back."""
    import pyopencl as cl

    (channels, kind), size, flags = image_format(image), tuple(image["size"]), cl.mem_flags.READ_WRITE
    if kind == cl.mem_object_type.IMAGE1D_BUFFER:
        pixels = cl.Buffer(queue.context, flags, window.size)  # Not all drivers take a sub-buffer for that.
        cl.enqueue_copy(queue, pixels, window)
        made = cl.create_image(queue.context, flags, channels, size, buffer=pixels)
        return made, lambda: cl.enqueue_copy(queue, window, pixels)
    made = cl.create_image(queue.context, flags, channels, size, is_array="array" in image["type_name"])
    # The pixels pass through the host, since PoCL 5 crashes on a copy from a buffer to an image.
    on_host, whole = bytearray(window.size), {"origin": (0,) * len(size), "region": size}
    copy: Any = partial(cl.enqueue_copy, queue)
    copy(on_host, window)
    copy(made, on_host, **whole)
    return made, lambda: (copy(on_host, made, **whole), copy(window, on_host))


@contextmanager
def opencl_arguments(queue: Any, given: Sequence[Any], windows: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Arguments as launches.json describes them, for a launch that is enqueued inside the block."""
    import numpy as np
    import pyopencl as cl

    copies_back = []

    def made(argument: Any) -> Any:
        match argument:
            case int() | float():
                return np.int32(argument) if isinstance(argument, int) else np.float32(argument)
            case {"kind": "bytes", "data": data}:
                return base64.b64decode(data)
            case {"kind": "local", "size": size}:
                return cl.LocalMemory(size)
            case {"kind": "sampler", "is_normalized": is_normalized}:
                addressing = getattr(cl.addressing_mode, argument["addressing"].upper())
                filtering = getattr(cl.filter_mode, argument["filter"].upper())
                return cl.Sampler(queue.context, is_normalized, addressing, filtering)
            case {"kind": "image", "buffer": name}:
                image, copy_back = filled_image(queue, argument, windows[name])
                copies_back.extend([copy_back] if argument["is_written"] else [])
                return image
        return windows.get(argument)

    arguments = [made(argument) for argument in given]
    yield arguments
    for copy_back in copies_back:
        copy_back()


def fault_in(name: str, buffer: dict[str, Any], data: Mapping[str, Any], after: Any) -> str | None:
    import numpy as np

    window, changed = slice(buffer["start"], buffer["start"] + buffer["size"]), after != data[f"{name}.image"]
    if buffer["role"] == "scratch":
        changed[window] = False
    if (places := data.get(f"{name}.places")) is not None:
        values = data.get(f"{name}.values")
        if values is not None and len(values) == 16:  # Two share a byte, with the low bits first.
            stored = np.stack([after[window] & 15, after[window] >> 4], 1).ravel()
            was = np.stack([data[f"{name}.image"][window] >> shift & 15 for shift in (0, 4)], 1).ravel()
            was[places] = stored[places]
            changed[window] = (was != stored).reshape(-1, 2).any(1)
        else:
            narrow = "u1" if values is not None and len(values) == 256 else "u2"
            stored = after[window].view(WIDE_TYPES.get(buffer["type"], narrow))
            changed[window].reshape(-1, stored.itemsize)[places] = False
        got = stored[places] if values is None else values[stored[places]]
        expected, low, high = (data[f"{name}.{part}"] for part in ("expected", "low", "high"))
        if (wrong := ~np.isnan(low) & ~((low <= got) & (got <= high))).any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            numbers = f"expected {expected[at]:.9g} ({low[at]:.9g} to {high[at]:.9g}), got {got[at]:.9g}"
            return f"{name}: {wrong.sum()} of {wrong.size} elements wrong, the first at {list(at)}: {numbers}"
    if changed.any():
        first = int(changed.argmax()) - buffer["start"]
        where = f"the first at byte {first} of {buffer['size']}"
        return f"{name}: {changed.sum()} bytes written where none may be, {where}"
    return None


def find_device(cl: Any, recorded: dict[str, Any], wanted: str | None) -> Any:
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        return None
    if wanted:
        named = ((f"{d.platform.name} {d.name} {d.driver_version}".casefold(), d) for d in devices)
        return next((device for name, device in named if wanted.casefold() in name), None)
    alike = [device for device in devices if device.platform.name.strip() == recorded["platform"]]
    alike.sort(key=lambda d: (d.name.strip() != recorded["name"], d.driver_version != recorded["driver"]))
    return alike[0] if alike else None


def protected_buffer(context: Any, content: Any, side: str, alignment: int) -> Any:
    """A buffer whose start or end lies against a protected page. On a CPU, an access there crashes."""
    import numpy as np
    import pyopencl as cl

    far, size = 1 << 24, -(-content.size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * far), np.uint8)
    first = far if side == "start" else far + size + -content.size // alignment * alignment
    (window := memory[first : first + content.size])[:] = content
    for start in (0, far + size):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(far), 0)
    return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=window)


def replay(record: dict[str, Any], options: argparse.Namespace) -> int:
    import numpy as np
    import pyopencl as cl

    if not (device := find_device(cl, record["device"], options.device)):
        return NO_DEVICE
    print(f"{device.name}, {device.platform.name}, driver {device.driver_version}", flush=True)
    data, context = dict(np.load(HERE / "data.npz")), cl.Context([device])
    queue, buffers = cl.CommandQueue(context), record["buffers"]

    # One block holds every buffer, each between guard bands of its own.
    step, offsets, before = max(4096, device.mem_base_addr_align // 8), {}, np.zeros(0, np.uint8)
    for name, buffer in buffers.items():
        offsets[name] = before.size + (gap := -(before.size + buffer["start"]) % step)
        before = np.concatenate([before, np.zeros(gap, np.uint8), data[f"{name}.image"]])
    block, after = cl.Buffer(context, cl.mem_flags.READ_WRITE, before.size), np.empty_like(before)
    cl.enqueue_copy(queue, block, before)
    windows = {n: block.get_sub_region(offsets[n] + b["start"], b["size"] or 1) for n, b in buffers.items()}

    try:
        faulthandler.dump_traceback_later(max(120.0, options.timeout), exit=True)
        programs = []
        for program in record["programs"]:
            source = (HERE / program["source"]).read_text("utf-8")
            programs.append(cl.Program(context, source).build([*program["options"], *options.extra]))
        entries = {(launch["program"], launch["entry"]) for launch in record["launches"]}
        kernels = {(number, entry): cl.Kernel(programs[number], entry) for number, entry in entries}

        def launch_all(on: Mapping[str, Any]) -> None:
            for launch in record["launches"]:
                kernel = kernels[launch["program"], launch["entry"]]
                with opencl_arguments(queue, launch["arguments"], on) as arguments:
                    kernel.set_args(*arguments)
                    cl.enqueue_nd_range_kernel(queue, kernel, launch["global"], launch["local"])

        deadline = time.monotonic() + options.seconds
        for run in range(1, options.runs + 1):
            compiling = 3 if run == 1 else 0  # Seconds, since a driver may finish that at the first launch.
            faulthandler.dump_traceback_later(options.timeout + compiling, exit=True)
            cl.enqueue_copy(queue, block, before)
            launch_all(windows)
            cl.enqueue_copy(queue, after, block)
            faulthandler.cancel_dump_traceback_later()
            for name, buffer in buffers.items():
                image = after[offsets[name] :][: data[f"{name}.image"].size]
                if fault := fault_in(name, buffer, data, image):
                    print(f"FAULT in run {run}: {fault}")
                    return FAULTY
            if run == 1 and (side := record.get("protected")):
                print("once more between protected pages, where a load outside a buffer crashes", flush=True)
                contents = {n: data[f"{n}.image"][b["start"] :][: b["size"] or 1] for n, b in buffers.items()}
                alignment = device.mem_base_addr_align // 8
                launch_all(
                    on := {n: protected_buffer(context, c, side, alignment) for n, c in contents.items()}
                )
                queue.finish()
                del on
            if time.monotonic() > deadline:
                break
    except cl.Error as error:
        print(f"FAULT: {error}")
        return FAULTY
    print(f"no fault in {run} runs")
    return SOUND


def supervise(record: dict[str, Any]) -> int:
    """OpenCL runs in a child, so that a crash and a hang have an exit status like any other fault."""
    environments = [{**driver_settings(record["environment"]), **os.environ, "PYOPENCL_NO_CACHE": "1"}]
    if record["library"] and "OCL_ICD_VENDORS" not in os.environ:  # That driver may have no ICD file.
        tools = Path("/", record["library"]).parent.parent / "bin"
        path = os.pathsep.join((os.environ.get("PATH", ""), str(tools)))
        environments.insert(0, {**environments[0], "OCL_ICD_VENDORS": record["library"], "PATH": path})
    for environment in environments:
        status = subprocess.call([sys.executable, __file__, "--child", *sys.argv[1:]], env=environment)
        if status != NO_DEVICE:
            break
    if status == NO_DEVICE:
        print("there is no such device; --device names another", file=sys.stderr)
    elif status == HUNG:
        print("FAULT: it hangs")
    elif status < 0:
        print(f"FAULT: it crashes with signal {-status}")
    return 0 if status == SOUND else 2 if status in (CANNOT_TELL, NO_DEVICE) else 1


def main() -> int:
    record = json.loads((HERE / "launches.json").read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="a part of its name, its platform's or its driver's version")
    parser.add_argument("--runs", type=int, default=500, help="stop after so many runs without a fault")
    parser.add_argument("--seconds", type=float, default=120, help="or after so long")
    parser.add_argument("--timeout", type=float, default=record.get("timeout", 60), help="seconds of a hang")
    parser.add_argument("--option", dest="extra", action="append", default=[], help="as --option=-DNAME")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.runs < 1 or options.timeout <= 0:
        parser.error("--runs and --timeout must be above 0")
    return replay(record, options) if options.child else supervise(record)


if __name__ == "__main__":
    try:
        ending = main()
    except Exception:  # Python would exit 1, which here means that the fault is there.
        traceback.print_exc()
        ending = CANNOT_TELL
    sys.stdout.flush()
    os._exit(ending)  # A driver may hang or crash as it unloads.
