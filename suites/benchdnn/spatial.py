"""Keyed descriptors of windows over images, such as `mb2ic3ih5oc16oh5kh3ph1`, and what all images share."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from kernels.descriptors.windows import Window
from suites.benchdnn.driver import Settings, split_keyed

T = TypeVar("T")

AXES = "dhw"
_WINDOW_KEYS = ("mb", "ic", *(key + axis for key in "iokspd" for axis in AXES))
_CONVOLUTION_KEYS = ("g", "oc", *_WINDOW_KEYS)
_UNSET = {"i": 0, "o": 0, "k": 0, "s": 1, "p": 0, "d": 0}


class Windowed(NamedTuple):
    """Of a convolution, or without `oc` of a pooling."""

    groups: int | None  # None, unlike 1, leaves the weights without that axis.
    mb: int
    ic: int
    oc: int | None
    spatial: tuple[Window, ...]  # `size` is the descriptor's i, and `windows` its o.
    is_transposed: bool = False

    def __str__(self) -> str:
        size = windows = taps = stride = pad = gap = ""
        for axis, window in stated_axes(self.spatial).items():
            size += f"i{axis}{window.size}"
            windows += f"o{axis}{window.windows}"
            taps += f"k{axis}{window.taps}"
            stride += f"s{axis}{window.stride}"
            gap += f"d{axis}{window.dilation - 1}"
            # benchdnn derives a negative pad, and refuses to be given one.
            if window.pad >= 0 or window.pad != _centring_pad(window, self.is_transposed):
                pad += f"p{axis}{window.pad}"
        stride = stride if any(window.stride != 1 for window in self.spatial) else ""
        gap = gap if any(window.dilation != 1 for window in self.spatial) else ""
        groups = "" if self.groups is None else f"g{self.groups}"
        mb, oc = spelled_batch(self.mb), "" if self.oc is None else f"oc{self.oc}"
        return f"{groups}{mb}ic{self.ic}{size}{oc}{windows}{taps}{stride}{pad}{gap}"


def spelled_batch(size: int) -> str:
    return "" if size == 2 else f"mb{size}"


def _keys(window: Window) -> dict[str, int]:
    numbers = (window.size, window.windows, window.taps, window.stride, window.pad, window.dilation - 1)
    return dict(zip("iokspd", numbers, strict=True))


def by_axis(along: Sequence[T]) -> dict[str, T]:
    return dict(zip(AXES[len(AXES) - len(along) :], along, strict=True))


def stated_axes(along: Sequence[T]) -> dict[str, T]:
    """A square or a cube needs only its first axis."""
    named = by_axis(along)
    return dict(list(named.items())[:1]) if len(set(along)) == 1 else named


def completed(given: Mapping[str, T]) -> tuple[T, ...]:
    if len(given) == 1:
        [(axis, only)] = given.items()
        return (only,) * (len(AXES) - AXES.index(axis))
    if given and "h" not in given:
        raise ValueError("with d and w it needs h too")
    return tuple(given.values()) if "w" in given or not given else (*given.values(), given["h"])


def _truncated(dividend: int, divisor: int) -> int:
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def _trailing_pad(window: Window, is_transposed: bool) -> int:
    return (window.transposed() if is_transposed else window).trailing_pad


def _centring_pad(window: Window, is_transposed: bool) -> int:
    return _truncated(window.pad + _trailing_pad(window, is_transposed), 2)


def _outputs(window: Window, trailing_pad: int, is_transposed: bool) -> int:
    if is_transposed:
        return (window.size - 1) * window.stride + window.extent - window.pad - trailing_pad
    return _truncated(window.size + window.pad + trailing_pad - window.extent, window.stride) + 1


def _window(given: Mapping[str, int], axis: str, is_transposed: bool) -> Window:
    size, count, taps, stride, pad, gap = [given.get(key + axis, unset) for key, unset in _UNSET.items()]
    if not (size and taps and stride):
        raise ValueError(f"it needs i{axis}, k{axis} and s{axis} above 0")
    window = Window(size, count, taps, stride, pad, gap + 1)
    if count:
        return window if f"p{axis}" in given else window._replace(pad=_centring_pad(window, is_transposed))
    if (count := _outputs(window, pad, is_transposed)) < 1:
        raise ValueError(f"the window does not fit along {axis}, so o{axis} would be {count}")
    return window._replace(windows=count)


@lru_cache(maxsize=1024)
def windowed(text: str, convolution: bool, is_transposed: bool = False) -> tuple[Windowed, str]:
    """With the descriptor's name."""
    given, name = split_keyed(text, _CONVOLUTION_KEYS if convolution else _WINDOW_KEYS, signed="p")
    for key in ("ic", "oc") if convolution else ("ic",):
        if not given.get(key):
            raise ValueError(f"it needs {key}, above 0")
    if given.get("g") == 0:
        raise ValueError("g must be above 0")
    # A lone dilation does not make an axis.
    stated = {key[1:] for key, value in given.items() if key[0] != "d" and value != _UNSET.get(key[0])}
    used = [axis for axis in AXES if axis in stated]
    if not used:
        raise ValueError("it needs an input's and a kernel's size, such as ih5kh3")
    windows = completed({axis: _window(given, axis, is_transposed) for axis in used})
    channels = given["ic"], given.get("oc")
    return Windowed(given.get("g"), given.get("mb", 2), *channels, windows, is_transposed), name


class Keyed:
    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        """A direction that implies a bias also decides its type."""
        kept = dict(settings)
        if size := int(kept.pop("mb")):
            head, _, tail = descriptor.partition("ic")
            descriptor = f"{head.partition('mb')[0]}{spelled_batch(size)}ic{tail}"
        if kept["dir"].endswith("B"):
            kept.pop("bia-dt", None)
        return kept, descriptor


class Windows(Keyed):
    """The descriptors of convolutions, of their transposes, or of poolings."""

    def __init__(self, convolution: bool, is_transposed: bool = False) -> None:
        self.is_convolution, self.is_transposed = convolution, is_transposed

    def read(self, text: str) -> tuple[Windowed, str]:
        return windowed(text, self.is_convolution, self.is_transposed)

    def parse(self, text: str) -> tuple[str, str]:
        sizes, name = self.read(text)
        return str(sizes), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        """The output follows the others, and channels count by the group."""
        groups, mb, ic, oc, windows, _ = self.read(descriptor)[0]
        sizes = {"mb": mb, "ic": ic} | ({} if oc is None else {"oc": oc})
        if groups and oc and ic % groups == oc % groups == 0:
            sizes = {"g": groups, "mb": mb, "icg": ic // groups, "ocg": oc // groups}
        for axis, window in by_axis(windows).items():
            sizes |= {key + axis: n for key, n in _keys(window).items() if key != "o" and n > _UNSET[key]}
        return sizes

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        whole, old, windows = self.read(descriptor)[0], self.sizes(descriptor), []
        for axis, window in by_axis(whole.spatial).items():
            if any(sizes.get(key + axis) != old.get(key + axis) for key in _UNSET):
                size, _, taps, stride, pad, gap = (sizes.get(key + axis, _UNSET[key]) for key in _UNSET)
                new = Window(size, 1, taps, stride, pad, gap + 1)
                trailing = min(max(_trailing_pad(window, self.is_transposed), 0), new.extent - 1)
                window = new._replace(windows=max(1, _outputs(new, trailing, self.is_transposed)))
            windows.append(window)
        if groups := sizes.get("g"):
            sizes = sizes | {"ic": groups * sizes["icg"], "oc": groups * sizes["ocg"]}
        channels = sizes["ic"], sizes.get("oc")
        return str(Windowed(groups or whole.groups, sizes["mb"], *channels, (*windows,), self.is_transposed))
