"""Convolution and pooling, with a work item for each output."""

from kernels.coded import coded, general, one_launch
from kernels.descriptors.windows import Convolution, Pooling, Slide
from kernels.images import image_entries, image_program
from kernels.planning.plan import Plan, number_of

_PROGRAM = image_program("windows/windows.cl")


def _table(one: Convolution | Pooling) -> list[int]:
    slides = [one.slides.get(letter, Slide()) for letter in "dhw"]
    window = [getattr(slide, field) for field in ("taps", "stride", "pad", "dilation") for slide in slides]
    return [*image_entries(one.src), *image_entries(one.dst), *window]


def _convolution(one: Convolution) -> Plan:
    dst = one.dst.tensor
    tensors = (*coded("src", one.src.tensor), *coded("weights", one.weights.tensor), *coded("bias", one.bias))
    how = (one.groups, int(one.transposed), int(one.bias is not None), *map(float, one.limits))
    table = _table(one) + image_entries(one.weights, "oidhw")
    return one_launch(
        dst.elements, _PROGRAM, "convolve", *how, "table", *tensors, *coded("dst", dst), table=table
    )


def _pooling(one: Pooling) -> Plan:
    dst, how = one.dst.tensor, (number_of(one.pool), *map(float, one.limits))
    tensors = (*coded("src", one.src.tensor), *coded("dst", dst))
    return one_launch(dst.elements, _PROGRAM, "pool", *how, "table", *tensors, table=_table(one))


KERNELS = (general(Convolution.name, _convolution), general(Pooling.name, _pooling))
