"""The ip (inner product) driver, in both dialects."""

from functools import partial

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import legacy, options, spatial, weighted
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
)


def _descriptor(text: str, is_legacy: bool = False) -> tuple[str, str]:
    image, name = spatial.image(text, ("ic", "oc"), is_legacy)
    return str(image), name


def _image(descriptor: str) -> spatial.Image:
    return spatial.image(descriptor, ("ic", "oc"))[0]


def _sizes(descriptor: str) -> dict[str, int]:
    return _image(descriptor).sizes()


def _resized(_: str, sizes: dict[str, int]) -> str:
    return str(spatial.Image.of(sizes))


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="ip",
    dialect=Dialect.CURRENT,
    options=(*weighted.OPTIONS, *ATTRIBUTES, *CONTEXTS, options.MINIBATCH),
    descriptor=_descriptor,
    sizes=_sizes,
    resized=_resized,
    normalize=weighted.normalize,
    suite=suite_by_type("ip", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="ip",
    dialect=Dialect.LEGACY,
    options=(options.direction("FWD_B"), legacy.CONFIGURATION, legacy.ATTRIBUTE, options.MINIBATCH),
    descriptor=partial(_descriptor, is_legacy=True),
    sizes=_sizes,
    resized=_resized,
    normalize=weighted.normalize,
    suite=suite_by_type("ip", "cfg"),
    lower=_lower,
)
