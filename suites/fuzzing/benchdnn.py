"""Varies a benchdnn case's options and the form of its descriptor."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from random import Random

from kernels.descriptors.windows import Window
from suites.benchdnn import dims, spatial
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.driver import Driver, Option
from suites.fuzzing.sizes import drawn_size, redrawn

_POST_OPS = "attr-post-ops"
_TYPES = "f32 f16 bf16 f64 s32 s8 u8 f8_e4m3 f8_e5m2 s4 u4 f4_e2m1".split()
_TAGS = "abx axb aBx4b aBx8b aBx16b".split()
# What an option may be beside the values of known cases, by the end of its name.
_VALUES = {
    "dt": [*_TYPES, *map(":".join, product(("u8", "s8"), ("s8",), ("f32", "bf16", "s32", "s8", "u8")))],
    "tag": _TAGS,
    "dir": "FWD_B FWD_D FWD_I BWD_D BWD_W BWD_WB BWD_DW".split(),
    "inplace": ["true"],
    "axis": list("0123"),
}
_MORE_POST_OPS = (
    "sum relu:0.5 tanh logistic elu:0.5 swish:1 gelu_erf gelu_tanh mish abs square clip:-1:2 "
    "hardswish:0.25:0.5 add:f32 sub:f16:per_oc mul:bf16:per_tensor max:s8:per_oc min:f32:per_dim_0"
).split()


class BenchdnnVariation:
    def __init__(self, known: Iterable[BenchdnnCase], random: Random) -> None:
        self._random = random
        self._values: defaultdict[tuple[Driver, str], dict[str, None]] = defaultdict(dict)
        post_ops = dict.fromkeys(_MORE_POST_OPS)
        for case in known:
            for name, value in case.settings.items():
                self._values[case.driver, name][value] = None
            post_ops |= dict.fromkeys(filter(None, case.settings.get(_POST_OPS, "").split("+")))
        self._post_ops = list(post_ops)

    def varied(self, case: BenchdnnCase) -> BenchdnnCase:
        """Raises ValueError for a combination at which benchdnn would stop."""
        driver, share = case.driver, self._random.uniform(0, 0.6)
        settings = {option.name: option.default for option in (*driver.options, *driver.derived)}
        settings |= case.settings
        for option in driver.options:
            if self._random.random() < share:
                with suppress(ValueError):
                    settings[option.name] = self._value(driver, option)
        descriptor = driver.descriptors.parse(self._descriptor(case))[0]
        return BenchdnnCase.of(driver, settings, descriptor, "")

    def _value(self, driver: Driver, option: Option) -> str:
        random = self._random
        if not option.bare and random.random() < 0.4:
            return option.default
        if option.name == _POST_OPS:
            return option.parse("+".join(random.choices(self._post_ops, k=random.randint(1, 3))))
        general = [value for end, values in _VALUES.items() if option.name.endswith(end) for value in values]
        if general and random.random() < 0.5:
            return option.parse(random.choice(general))
        return random.choice([*self._values[driver, option.name]] or [option.default])

    def _descriptor(self, case: BenchdnnCase) -> str:
        grammar, descriptor = case.driver.descriptors, case.descriptor
        if isinstance(grammar, spatial.Windows):
            return self._windows(grammar)
        descriptor = grammar.resized(descriptor, redrawn(grammar.sizes(descriptor), self._random))
        return self._reshaped(descriptor) if isinstance(grammar, dims.Shapes) else descriptor

    def _windows(self, grammar: spatial.Windows) -> str:
        random, is_convolution = self._random, grammar.is_convolution
        groups = random.choice((None, None, 2, 3, drawn_size(random))) if is_convolution else None
        batch, inputs, outputs = (drawn_size(random) for _ in range(3))
        windows = tuple(self._window() for _ in range(random.choice((1, 2, 2, 2, 3))))
        channels = inputs * (groups or 1), outputs * (groups or 1) if is_convolution else None
        if grammar.is_transposed:
            windows = tuple(window.transposed() for window in windows)
        return str(spatial.Windowed(groups, batch, *channels, windows, grammar.is_transposed))

    def _window(self) -> Window:
        choice = self._random.choice
        taps, stride, dilation = choice((1, 2, 3, 3, 4, 5, 7)), choice((1, 1, 2, 3)), choice((1, 1, 2, 3))
        extent = (taps - 1) * dilation + 1
        before, after = (choice((0, extent // 2, self._random.randrange(extent))) for _ in range(2))
        size = max(1, extent - before - after) + drawn_size(self._random) - 1
        return Window(size, (size + before + after - extent) // stride + 1, taps, stride, before, dilation)

    def _reshaped(self, descriptor: str) -> str:
        """With an axis more or less, and with another broadcast."""
        random, shapes = self._random, [list(shape) for shape in dims.shapes(descriptor)]
        if random.random() < 0.3:
            size, is_added = drawn_size(random), random.random() < 0.5 or len(shapes[0]) == 1
            shapes = [[size, *shape] if is_added else shape[1:] for shape in shapes]
        if shapes[1:] and random.random() < 0.4:
            axis = random.randrange(len(shapes[0]))
            random.choice(shapes)[axis] = random.choice((1, max(shape[axis] for shape in shapes)))
        return dims.spelled(shapes)
