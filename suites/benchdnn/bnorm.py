"""The bnorm (batch normalisation) driver, in both dialects."""

import re
from dataclasses import replace
from functools import partial

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import legacy, options, spatial
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
)

_EPS = re.compile(r"eps([-+.0-9e]*[.0-9]f?)_?")
_DEFAULT_EPS = "0.0625"


def _parts(text: str, is_legacy: bool = False) -> tuple[spatial.Image, str, str]:
    """The sizes, eps and the name."""
    sizes, named, name = text.partition("n")
    eps = options.spelled_real([_DEFAULT_EPS, *_EPS.findall(sizes)][-1])
    image, name = spatial.image(_EPS.sub("", sizes) + named + name, ("ic",), is_legacy)
    return image, eps, name


def _spelled(image: spatial.Image, eps: str) -> str:
    return f"{image}{'' if eps == _DEFAULT_EPS else f'eps{eps}'}"


def _descriptor(text: str, is_legacy: bool = False) -> tuple[str, str]:
    image, eps, name = _parts(text, is_legacy)
    return _spelled(image, eps), name


def _sizes(descriptor: str) -> dict[str, int]:
    return _parts(descriptor)[0].sizes()


def _resized(descriptor: str, sizes: dict[str, int]) -> str:
    return _spelled(spatial.Image.of(sizes), _parts(descriptor)[1])


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="bnorm",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", bare=True),
        options.tag("tag", "abx"),
        options.strides("SRC", "DST"),
        options.flags("GCHRA"),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    inert=frozenset({"check-alg", "debug-check-ws"}),
    descriptor=_descriptor,
    sizes=_sizes,
    resized=_resized,
    normalize=spatial.with_minibatch,
    suite=suite_by_type("bnorm", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="bnorm",
    dialect=Dialect.LEGACY,
    options=(
        replace(options.direction("FWD_D"), after_reset="FWD_B"),
        options.types("dt", bare=True),
        options.tag("fmt", "nchw"),
        options.flags("GSR"),
        legacy.ATTRIBUTE,
        options.MINIBATCH,
    ),
    inert=frozenset({"check-alg"}),
    has_match=True,
    descriptor=partial(_descriptor, is_legacy=True),
    sizes=_sizes,
    resized=_resized,
    normalize=spatial.with_minibatch,
    suite=suite_by_type("bnorm", "dt"),
    lower=_lower,
)
