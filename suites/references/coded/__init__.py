"""References for the operations on coded tensors: decode, compute once in float64, encode.

They give values alone, for cases that bring their own tolerances. `bounds` adds ours.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernels.descriptors.coded import CodedOperation
from kernels.descriptors.detection import Keypoints, Suppress
from kernels.descriptors.elementwise import Count, Map
from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.matmul import Matmul
from kernels.descriptors.movement import Gather, Join, Move
from kernels.descriptors.normalization import BatchNorm, Normalize
from kernels.descriptors.reduction import Reduce, TopK
from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import Operation
from kernels.descriptors.windows import Convolution, Pooling
from suites.checking.approx import Array
from suites.checking.checker import Arrays
from suites.references.coded import arithmetic, detection, fixed_point, hashing, movement, resampling, windows
from suites.references.coded.codec import decode, encode

# Each takes the descriptor and its sources by name, and gives its targets: one, or a tuple.
_ON_REALS: dict[type, Callable[..., Any]] = {
    Map: arithmetic.elementwise,
    Count: lambda count: np.arange(count.length),
    Reduce: arithmetic.reduce,
    TopK: arithmetic.top_k,
    Normalize: arithmetic.normalize,
    BatchNorm: arithmetic.batch_norm,
    Convolution: windows.convolution,
    Pooling: windows.pooling,
    Resize: resampling.resize,
    Regions: resampling.regions,
    Suppress: detection.suppress,
    Keypoints: detection.keypoints,
}
_ON_STORED: dict[type, Callable[..., Any]] = {
    Move: movement.move,
    Gather: movement.gather,
    Join: movement.join,
    Squash: fixed_point.squash,
    Uniform: hashing.uniform,
    Fingerprint: hashing.fingerprint,
}


def evaluate(operation: Operation, inputs: Arrays) -> Arrays:
    """The outputs, as they are stored."""
    if isinstance(operation, Matmul):
        src, wei, bias = (np.asarray(inputs.get(name, 0), np.float64) for name in ("src", "wei", "bias"))
        return {"dst": (src @ wei + bias).astype(operation.dst.dtype.numpy_name)}
    assert isinstance(operation, CodedOperation)
    if is_on_stored(operation):
        return {"dst": _ON_STORED[type(operation)](operation, **inputs)}
    reals, targets = on_reals(operation, decoded(operation, inputs)), operation.targets()
    return {name: encode(reals[name], target.codec) for name, target in targets.items()}


def is_on_stored(operation: CodedOperation) -> bool:
    """Whether it is defined bit for bit."""
    return type(operation) in _ON_STORED


def decoded(operation: CodedOperation, inputs: Arrays) -> dict[str, Array]:
    return {name: decode(inputs[name], one.codec) for name, one in operation.sources().items()}


def on_reals(operation: CodedOperation, reals: Mapping[str, Array]) -> dict[str, Array]:
    """The outputs, before they are encoded."""
    results, targets = _ON_REALS[type(operation)](operation, **reals), operation.targets()
    pairs = zip(targets.items(), results if len(targets) > 1 else [results], strict=True)
    return {name: np.reshape(result, target.shape) for (name, target), result in pairs}
