"""Keyed descriptors of images without windows, such as `mb2ic3ih5`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from suites.benchdnn.driver import split_keyed
from suites.benchdnn.spatial import AXES, Keyed, by_axis, completed, spelled_batch, stated_axes
from suites.benchdnn.values import spelled_real


class ImageSizes(NamedTuple):
    mb: int
    ic: int
    space: tuple[int, ...]
    oc: int | None = None  # Of an inner product.
    groups: int | None = None  # Of a group normalisation.
    output: tuple[int, ...] = ()  # The space that a resampling gives.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mb, self.ic, *self.space

    def spelled(self, legacy: bool = False) -> str:
        """The legacy dialect does not take a lone depth for a cube."""
        sides = list(zip(self.space, self.output or self.space, strict=True))
        stated = (by_axis if legacy and len(sides) == 3 else stated_axes)(sides).items()
        inputs = "".join(f"i{axis}{size}" for axis, (size, _) in stated)
        outputs = "".join(f"o{axis}{size}" for axis, (_, size) in stated if self.output)
        groups, oc = (f"{key}{size}" if size else "" for key, size in (("g", self.groups), ("oc", self.oc)))
        return f"{groups}{spelled_batch(self.mb)}ic{self.ic}{inputs}{outputs}{oc}"

    def sizes(self) -> dict[str, int]:
        sizes = {"mb": self.mb, "ic": self.ic}
        if self.groups:  # Channels count by the group, so that each size can change alone.
            per_group = {"mb": self.mb, "icg": self.ic // self.groups}
            sizes = {"g": self.groups} | (sizes if self.ic % self.groups else per_group)
        for key, space in (("i", self.space), ("o", self.output)):
            sizes |= {key + axis: size for axis, size in by_axis(space).items()}
        return sizes | ({"oc": self.oc} if self.oc else {})

    @classmethod
    def of(cls, sizes: Mapping[str, int]) -> "ImageSizes":
        space, output = (completed({a: sizes[key + a] for a in AXES if sizes.get(key + a)}) for key in "io")
        channels = sizes["ic"] if "ic" in sizes else sizes["g"] * sizes["icg"]
        return cls(sizes.get("mb", 2), channels, space, sizes.get("oc"), sizes.get("g"), output)


class Images(Keyed):
    """The descriptors of images that need the `required` keys.

    They may also have `parameters`, which are real numbers with those defaults.
    """

    def __init__(
        self,
        *required: str,
        parameters: Mapping[str, str] = {},
        has_output: bool = False,
        legacy: bool = False,
    ) -> None:
        self._required, self._defaults = required, parameters
        self._has_output, self.legacy = has_output, legacy
        self._parameter = re.compile(f"({'|'.join(parameters) or '(?!)'})([-+.0-9e]*[.0-9]f?)_?")

    def read(self, text: str) -> tuple[ImageSizes, str]:
        """With the descriptor's name."""
        sizes, named, name = text.partition("n")
        sides = [key + axis for key in "io"[: 1 + self._has_output] for axis in AXES]
        keys = "mb", *sides, *self._required
        given, name = split_keyed(self._parameter.sub("", sizes) + named + name, keys)
        if missing := [key for key in self._required if not given.get(key)]:
            raise ValueError(f"it needs {' and '.join(missing)}, above 0")
        for axis in AXES if self._has_output else ():
            if bool(given.get(f"i{axis}")) != bool(given.get(f"o{axis}")):
                raise ValueError(f"it needs both i{axis} and o{axis}, above 0, or neither")
        if self.legacy:  # Its images have a height and a width, and a depth only above 1.
            side = given.get("ih") or given.get("iw") or 1
            given |= {"ih": given.get("ih") or side, "iw": given.get("iw") or side}
            given["id"] = 0 if given.get("id") == 1 else given.get("id", 0)
        return ImageSizes.of(given), name

    def parameters(self, text: str) -> dict[str, str]:
        given = self._parameter.findall(text.partition("n")[0])
        return {**self._defaults, **{key: spelled_real(value) for key, value in given}}

    def _spelled_parameters(self, text: str) -> str:
        given = self.parameters(text).items()
        return "".join(key + value for key, value in given if value != self._defaults[key])

    def parse(self, text: str) -> tuple[str, str]:
        image, name = self.read(text)
        return image.spelled(self.legacy) + self._spelled_parameters(text), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        return self.read(descriptor)[0].sizes()

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return self.parse(ImageSizes.of(sizes).spelled(self.legacy) + self._spelled_parameters(descriptor))[0]
