"""Resizing, and regions of interest."""

from kernels.coded import coded, general, one_launch
from kernels.descriptors.resampling import Regions, Resize
from kernels.images import image_entries, image_program
from kernels.planning.plan import Argument, Plan

_PROGRAM = image_program("resampling/resample.cl")


def _launch(one: Resize | Regions, entry: str, *own: Argument) -> Plan:
    dst, table = one.dst.tensor, image_entries(one.src) + image_entries(one.dst)
    tensors = (*coded("src", one.src.tensor), *coded("dst", dst))
    return one_launch(dst.elements, _PROGRAM, entry, *own, "table", *tensors, table=table)


def _resize(one: Resize) -> Plan:
    return _launch(one, "resize", int(one.bilinear), int(one.align_corners), int(one.half_pixel_centers))


def _regions(one: Regions) -> Plan:
    how = (int(one.samples is None), *(one.samples or (0, 0)), *map(float, one.ratios))
    return _launch(one, "regions", *how, *coded("boxes", one.boxes), "images")


KERNELS = (general(Resize.name, _resize), general(Regions.name, _regions))
