"""The pool driver."""

from functools import partial

from kernels.descriptors.primitives.sliding import Pool, Pooler
from suites.benchdnn import options, spatial
from suites.benchdnn.driver import ATTRIBUTES, CONTEXTS, Dialect, Driver, Settings, suite_by_type
from suites.benchdnn.lowering import Lowering, image_axes, is_backward, port, renamed

_LONG_FORMS = {"avg_exclude_padding": "avg_np", "avg_include_padding": "avg_p"}


def _lower(settings: Settings, descriptor: str) -> Pool:
    lowering, sizes = Lowering(settings), spatial.windowed(descriptor, False)[0]
    axes, types = image_axes(2 + len(sizes.slides), "batch", "channel"), options.each(settings["dt"], 2)
    src = port("src", types[0], axes, (sizes.mb, sizes.ic, *(s.size for s in sizes.slides)), settings["tag"])
    dst = port(
        "dst", types[1], axes, (sizes.mb, sizes.ic, *(s.windows for s in sizes.slides)), settings["tag"]
    )
    build = partial(lowering.build, Pool, pooler=Pooler(settings["alg"]), slides=sizes.slides)
    if not is_backward(settings, "BWD_D"):
        return build(dst, src=src)
    needed = src if settings["alg"] == Pooler.MAX else None
    return build(renamed(src, "diff_src"), src=needed, diff_dst=renamed(dst, "diff_dst"))


CURRENT = Driver(
    name="pool",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", 2, bare=True),
        options.tag("tag", "abx"),
        options.algorithm("max", "avg_np", "avg_p", prefix="pooling_", aliases=_LONG_FORMS),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
    ),
    descriptor=partial(spatial.parse_windowed, False),
    sizes=partial(spatial.windowed_sizes, False),
    resized=partial(spatial.resized_windowed, False),
    normalize=spatial.with_minibatch,
    suite=suite_by_type("pool", "dt"),
    lower=_lower,
)
