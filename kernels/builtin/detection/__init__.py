"""Non-maximum suppression, and keypoints."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.ending import finish, write
from kernels.builtin.steps.kernel import StepKernel
from kernels.descriptors.detection import Keypoints, Suppress
from kernels.descriptors.tensor import DataType
from kernels.planning.plan import number_of

_FILE = "detection/detect.cl"


def _suppress(builder: PlanBuilder, op: Suppress) -> None:
    how = *op.sizes().values(), int(op.by_class), number_of(op.decay)
    inputs = builder.read(op.scores), builder.read(op.boxes)
    scratch = builder.new(op.scores.shape), builder.new(op.scores.shape, DataType.S32)
    arrays = (array.name for array in (*inputs, *scratch))
    builder.launch(_FILE, "suppress", 1, *how, *arrays, "kept", "rows", "classes", "total")


def _keypoints(builder: PlanBuilder, op: Keypoints) -> None:
    scores, places = builder.new(op.result.shape), builder.new(op.places.shape)
    arrays = (array.name for array in (builder.read(op.maps), builder.read(op.boxes), scores, places))
    builder.launch(_FILE, "keypoints", scores.elements, *op.maps.shape[1:3], float(op.flatness), *arrays)
    write(builder, places, op.places, op.rounding)
    finish(builder, scores, op)


KERNELS = (StepKernel.of(Suppress, _suppress), StepKernel.of(Keypoints, _keypoints))
