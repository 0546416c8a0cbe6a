"""Joins a product or a convolution with the DequantizeLinear nodes before it and the QuantizeLinear behind.

The result is an operator of clfarm's own, such as clfarm.QDQConv. It takes the stored numbers, the scales
and the zero points of the source, the weights and the bias, and then the scale and zero point of the result.
"""

import math
from collections.abc import Sequence

from suites.onnx.graph import TYPE_NUMBERS
from suites.onnx.layer import UNKNOWN
from suites.onnx.reading.shapes import Step, Tensor

_FUSED = ("Conv", "Gemm", "MatMul")


def _triple(tensor: Tensor | None) -> tuple[Tensor | None, ...] | None:
    """Where it is dequantised: what is stored, and its scales and zero points in that rank."""
    if not tensor or not (step := tensor.source) or step.operator != "DequantizeLinear":
        return None
    stored, scale, zero = [*step.inputs, None][:3]
    if not (stored and scale) or UNKNOWN in (stored.type, tensor.type):
        return None
    match step.attributes.get("axis", (1,)), step.attributes.get("block_size", (0,)):
        case _ if math.prod(scale.shape) == 1:
            shape = (1,) * len(stored.shape)
        case [int(axis)], [int(block)] if -len(stored.shape) <= axis < len(stored.shape):
            if block and stored.shape[axis] % block:
                return None
            behind = (-1 - axis) % len(stored.shape)
            along = (*[1] * (len(stored.shape) - behind - 1), math.prod(scale.shape), *[1] * behind)
            shape = scale.shape if block else along
        case _:
            return None
    return stored, *(side and Tensor(side.type, shape) for side in (scale, zero))


def _quantizer(result: Tensor) -> Step | None:
    """The only user of the result, if that quantises all of it to integers with one scale."""
    match result.users:
        case [Step(operator="QuantizeLinear", inputs=[x, Tensor(shape=() | (1,)), *_], outputs=[y]) as step]:
            return step if x is result and y.type in ("s8", "u8", "s16", "u16") else None
    return None


def _fused(step: Step) -> Step | None:
    has_factors = any(step.attributes.get(name, (1,)) != (1,) for name in ("alpha", "beta"))
    if step.operator not in _FUSED or has_factors or not step.inputs[1:] or not _triple(step.inputs[1]):
        return None
    inputs = [part for each in [*step.inputs, None][:3] for part in _triple(each) or (each, None, None)]
    last = _quantizer(step.outputs[0]) or step
    sides = last.inputs[1:] if last is not step else []
    attributes = step.attributes | {"to": (TYPE_NUMBERS.get(last.outputs[0].type, 0),)}
    return Step(step.name, f"clfarm.QDQ{step.operator}", 1, attributes, [*inputs, *sides], last.outputs)


def with_fusions(steps: Sequence[Step]) -> list[Step]:
    fusions = {step: fused for step in steps if (fused := _fused(step))}
    quantizers = {_quantizer(step.outputs[0]) for step in fusions}

    def is_absorbed(step: Step) -> bool:
        users = step.outputs[0].users if step.outputs and _triple(step.outputs[0]) else []
        return step in quantizers or (bool(users) and all(user in fusions for user in users))

    return [fusions.get(step, step) for step in steps if not is_absorbed(step)]
