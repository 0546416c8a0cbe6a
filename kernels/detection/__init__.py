"""Non-maximum suppression, and keypoints."""

from kernels.coded import coded, general, one_launch
from kernels.descriptors.detection import Keypoints, Suppress
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.images import image_entries, image_program
from kernels.planning.plan import Plan, number_of

_PROGRAM = image_program("detection/detect.cl")


def _suppress(one: Suppress) -> Plan:
    size = one.scores.elements
    sizes = (*one.scores.shape, one.boxes.shape[1], one.first_class)
    limits = (*(size if most < 0 else most for most in (one.most_in_class, one.most)), int(one.by_class))
    how = (number_of(one.decay), *map(float, (one.least_score, one.overlap, one.sigma, one.least_decayed)))
    tensors = (*coded("scores", one.scores), *coded("boxes", one.boxes), "decayed", "states", *one.targets())
    scratch = {
        name: Tensor.of(Role.SCRATCH, dtype, entry=size)
        for name, dtype in (("decayed", DataType.F32), ("states", DataType.S32))
    }
    return Plan(one_launch(1, _PROGRAM, "suppress", *sizes, *limits, *how, *tensors).launches, scratch)


def _keypoints(one: Keypoints) -> Plan:
    tensors = [
        argument
        for name, tensor in (one.sources() | one.targets()).items()
        for argument in coded(name, tensor)
    ]
    count, table = one.targets()["scores"].elements, image_entries(one.maps)
    return one_launch(count, _PROGRAM, "keypoints", float(one.flatness), "table", *tensors, table=table)


KERNELS = (general(Suppress.name, _suppress), general(Keypoints.name, _keypoints))
