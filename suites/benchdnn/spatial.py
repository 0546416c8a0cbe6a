"""Keyed descriptors of images: `mb2ic3ih5oc16oh5kh3ph1` for windows, and `mb2ic3ih5` without."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from kernels.descriptors.windows import Window
from suites.benchdnn.driver import Settings, split_keyed

T = TypeVar("T")

_AXES = "dhw"
_WINDOW_KEYS = ("mb", "ic", *(key + axis for key in "iokspd" for axis in _AXES))
_CONVOLUTION_KEYS = ("g", "oc", *_WINDOW_KEYS)
_UNSET = {"i": 0, "o": 0, "k": 0, "s": 1, "p": 0, "d": 0}


class Windowed(NamedTuple):
    """Of a convolution, or without `oc` of a pooling."""

    groups: int | None  # None, unlike 1, leaves the weights without that axis.
    mb: int
    ic: int
    oc: int | None
    spatial: tuple[Window, ...]

    def __str__(self) -> str:
        size = windows = taps = stride = pad = gap = ""
        for axis, window in _stated(self.spatial).items():
            size += f"i{axis}{window.size}"
            windows += f"o{axis}{window.windows}"
            taps += f"k{axis}{window.taps}"
            stride += f"s{axis}{window.stride}"
            gap += f"d{axis}{window.dilation - 1}"
            if window.pad >= 0 or window.pad != _centring_pad(window):  # benchdnn derives a negative one.
                pad += f"p{axis}{window.pad}"
        stride = stride if any(window.stride != 1 for window in self.spatial) else ""
        gap = gap if any(window.dilation != 1 for window in self.spatial) else ""
        groups = "" if self.groups is None else f"g{self.groups}"
        mb, oc = _minibatch(self.mb), "" if self.oc is None else f"oc{self.oc}"
        return f"{groups}{mb}ic{self.ic}{size}{oc}{windows}{taps}{stride}{pad}{gap}"


def _minibatch(size: int) -> str:
    return "" if size == 2 else f"mb{size}"


def _keys(window: Window) -> dict[str, int]:
    numbers = (window.size, window.windows, window.taps, window.stride, window.pad, window.dilation - 1)
    return dict(zip("iokspd", numbers, strict=True))


def _named(along: Sequence[T]) -> dict[str, T]:
    return dict(zip(_AXES[len(_AXES) - len(along) :], along, strict=True))


def _stated(along: Sequence[T]) -> dict[str, T]:
    """A square or a cube needs only its first axis."""
    named = _named(along)
    return dict(list(named.items())[:1]) if len(set(along)) == 1 else named


def _completed(given: Mapping[str, T]) -> tuple[T, ...]:
    if len(given) == 1:
        [(axis, only)] = given.items()
        return (only,) * (len(_AXES) - _AXES.index(axis))
    if given and "h" not in given:
        raise ValueError("with d and w it needs h too")
    return tuple(given.values()) if "w" in given or not given else (*given.values(), given["h"])


def _truncated(dividend: int, divisor: int) -> int:
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def _centring_pad(window: Window) -> int:
    return _truncated(window.pad + window.trailing_pad, 2)


def _window(given: Mapping[str, int], axis: str) -> Window:
    size, count, taps, stride, pad, gap = [given.get(key + axis, unset) for key, unset in _UNSET.items()]
    if not (size and taps and stride):
        raise ValueError(f"it needs i{axis}, k{axis} and s{axis} above 0")
    window = Window(size, count, taps, stride, pad, gap + 1)
    if count:
        return window if f"p{axis}" in given else window._replace(pad=_centring_pad(window))
    if (count := _truncated(size - window.extent + 2 * pad, stride) + 1) < 1:
        raise ValueError(f"the window does not fit along {axis}, so o{axis} would be {count}")
    return window._replace(windows=count)


@lru_cache(maxsize=1024)
def windowed(text: str, convolution: bool) -> tuple[Windowed, str]:
    """With the descriptor's name."""
    given, name = split_keyed(text, _CONVOLUTION_KEYS if convolution else _WINDOW_KEYS, signed="p")
    for key in ("ic", "oc") if convolution else ("ic",):
        if not given.get(key):
            raise ValueError(f"it needs {key}, above 0")
    if given.get("g") == 0:
        raise ValueError("g must be above 0")
    # A lone dilation does not make an axis.
    stated = {key[1:] for key, value in given.items() if key[0] != "d" and value != _UNSET.get(key[0])}
    used = [axis for axis in _AXES if axis in stated]
    if not used:
        raise ValueError("it needs an input's and a kernel's size, such as ih5kh3")
    windows = _completed({axis: _window(given, axis) for axis in used})
    return Windowed(given.get("g"), given.get("mb", 2), given["ic"], given.get("oc"), windows), name


class _Keyed:
    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        """A direction that implies a bias also decides its type."""
        kept = dict(settings)
        if size := int(kept.pop("mb")):
            head, _, tail = descriptor.partition("ic")
            descriptor = f"{head.partition('mb')[0]}{_minibatch(size)}ic{tail}"
        if kept["dir"].endswith("B"):
            kept.pop("bia-dt", None)
        return kept, descriptor


class Windows(_Keyed):
    """The descriptors of convolutions, or of poolings."""

    def __init__(self, convolution: bool) -> None:
        self._convolution = convolution

    def parse(self, text: str) -> tuple[str, str]:
        sizes, name = windowed(text, self._convolution)
        return str(sizes), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        """The output follows the others, and channels count by the group."""
        groups, mb, ic, oc, windows = windowed(descriptor, self._convolution)[0]
        sizes = {"mb": mb, "ic": ic} | ({} if oc is None else {"oc": oc})
        if groups and oc and ic % groups == oc % groups == 0:
            sizes = {"g": groups, "mb": mb, "icg": ic // groups, "ocg": oc // groups}
        for axis, window in _named(windows).items():
            sizes |= {key + axis: n for key, n in _keys(window).items() if key != "o" and n > _UNSET[key]}
        return sizes

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        whole, old, windows = windowed(descriptor, self._convolution)[0], self.sizes(descriptor), []
        for axis, window in _named(whole.spatial).items():
            if any(sizes.get(key + axis) != old.get(key + axis) for key in _UNSET):
                size, _, taps, stride, pad, gap = (sizes.get(key + axis, _UNSET[key]) for key in _UNSET)
                new = Window(size, 1, taps, stride, pad, gap + 1)
                room = size + pad + min(max(window.trailing_pad, 0), new.extent - 1) - new.extent
                window = new._replace(windows=max(0, room) // stride + 1)
            windows.append(window)
        if groups := sizes.get("g"):
            sizes = sizes | {"ic": groups * sizes["icg"], "oc": groups * sizes["ocg"]}
        return str(Windowed(groups or whole.groups, sizes["mb"], sizes["ic"], sizes.get("oc"), (*windows,)))


class ImageSizes(NamedTuple):
    """Of a batch normalisation, or with `oc` of an inner product."""

    mb: int
    ic: int
    oc: int | None
    space: tuple[int, ...]

    def spelled(self, legacy: bool = False) -> str:
        """The legacy dialect does not take a lone depth for a cube."""
        stated = (_named if legacy and len(self.space) == 3 else _stated)(self.space)
        space = "".join(f"i{axis}{size}" for axis, size in stated.items())
        return f"{_minibatch(self.mb)}ic{self.ic}{space}" + (f"oc{self.oc}" if self.oc else "")

    def sizes(self) -> dict[str, int]:
        space = {f"i{axis}": size for axis, size in _named(self.space).items()}
        return {"mb": self.mb, "ic": self.ic, **space} | ({"oc": self.oc} if self.oc else {})

    @classmethod
    def of(cls, sizes: Mapping[str, int]) -> "ImageSizes":
        space = _completed({axis: sizes[f"i{axis}"] for axis in _AXES if sizes.get(f"i{axis}")})
        return cls(sizes.get("mb", 2), sizes["ic"], sizes.get("oc"), space)


class Images(_Keyed):
    """The descriptors of images that need the `required` keys."""

    def __init__(self, *required: str, legacy: bool = False) -> None:
        self._required, self.legacy = required, legacy

    def read(self, text: str) -> tuple[ImageSizes, str]:
        """With the descriptor's name."""
        given, name = split_keyed(text, ["mb", "id", "ih", "iw", *self._required])
        if missing := [key for key in self._required if not given.get(key)]:
            raise ValueError(f"it needs {' and '.join(missing)}, above 0")
        if self.legacy:  # Its images have a height and a width, and a depth only above 1.
            side = given.get("ih") or given.get("iw") or 1
            given |= {"ih": given.get("ih") or side, "iw": given.get("iw") or side}
            given["id"] = 0 if given.get("id") == 1 else given.get("id", 0)
        return ImageSizes.of(given), name

    def parse(self, text: str) -> tuple[str, str]:
        image, name = self.read(text)
        return image.spelled(self.legacy), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        return self.read(descriptor)[0].sizes()

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return self.parse(ImageSizes.of(sizes).spelled(self.legacy))[0]
