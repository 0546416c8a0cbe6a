"""Data movement. Elements are copied as bits, so one program serves every type."""

import math

from kernels.coded import general, one_launch, program
from kernels.descriptors.movement import Gather, Join, Move
from kernels.planning.plan import Launch, Plan

_PROGRAM = program("movement/move.cl")


def _move(move: Move) -> Plan:
    table = [number for walk in move.walks for number in (walk.size, walk.axis, walk.step)]
    table += [number for axis in zip(move.src.shape, move.origin, strict=True) for number in axis]
    sizes = (move.src.codec.dtype.size, len(move.walks), len(move.origin))
    buffers = ("table", "src", "fill" if move.padded else None, "dst")
    return one_launch(move.targets()["dst"].elements, _PROGRAM, "move", *sizes, *buffers, table=table)


def _gather(gather: Gather) -> Plan:
    sizes = (gather.src.codec.dtype.size, *gather.src.around(gather.axis)[1:], math.prod(gather.indices))
    return one_launch(gather.targets()["dst"].elements, _PROGRAM, "gather", *sizes, "src", "indices", "dst")


def _join(join: Join) -> Plan:
    pitch, first = math.prod(join.targets()["dst"].shape[join.axis :]), 0
    launches: list[Launch] = []
    for name, part in join.sources().items():
        width = math.prod(part.shape[join.axis :])
        sizes = (part.codec.dtype.size, width, pitch, first)
        launches += one_launch(part.elements, _PROGRAM, "place", *sizes, name, "dst").launches
        first += width
    return Plan(tuple(launches))


KERNELS = (general(Move.name, _move), general(Gather.name, _gather), general(Join.name, _join))
