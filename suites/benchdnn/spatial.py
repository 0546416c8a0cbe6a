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
            if window.pad >= 0 or window.pad != _centring_pad(
                window
            ):  # benchdnn derives a negative one again.
                pad += f"p{axis}{window.pad}"
        stride *= any(window.stride != 1 for window in self.spatial)
        gap *= any(window.dilation != 1 for window in self.spatial)
        groups = "" if self.groups is None else f"g{self.groups}"
        mb, oc = "" if self.mb == 2 else f"mb{self.mb}", "" if self.oc is None else f"oc{self.oc}"
        return f"{groups}{mb}ic{self.ic}{size}{oc}{windows}{taps}{stride}{pad}{gap}"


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
    return Windowed(given.get("g"), given.get("mb", 2), given["ic"], given.get("oc"), windows), _name(name)


def _name(name: str) -> str:
    return "" if name == "wip" else name  # Legacy prints "wip" for no name.


def parse_windowed(convolution: bool, text: str) -> tuple[str, str]:
    sizes, name = windowed(text, convolution)
    return str(sizes), name


def windowed_sizes(convolution: bool, descriptor: str) -> dict[str, int]:
    """Those that can change alone: the output follows the others, and channels count by the group."""
    whole = windowed(descriptor, convolution)[0]
    sizes = {"mb": whole.mb, "ic": whole.ic} | ({} if whole.oc is None else {"oc": whole.oc})
    if whole.groups and whole.oc and whole.ic % whole.groups == whole.oc % whole.groups == 0:
        sizes = {"g": whole.groups, "mb": whole.mb, "icg": whole.ic // whole.groups}
        sizes["ocg"] = whole.oc // whole.groups
    for axis, window in _named(whole.spatial).items():
        sizes |= {
            key + axis: value for key, value in _keys(window).items() if key != "o" and value > _UNSET[key]
        }
    return sizes


def resized_windowed(convolution: bool, descriptor: str, sizes: dict[str, int]) -> str:
    whole, old = windowed(descriptor, convolution)[0], windowed_sizes(convolution, descriptor)
    windows = []
    for axis, window in _named(whole.spatial).items():
        if any(sizes.get(key + axis) != old.get(key + axis) for key in _UNSET):
            size, _, taps, stride, pad, gap = (sizes.get(key + axis, unset) for key, unset in _UNSET.items())
            new = Window(size, 1, taps, stride, pad, gap + 1)
            room = size + pad + min(max(window.trailing_pad, 0), new.extent - 1) - new.extent
            windows.append(new._replace(windows=max(0, room) // stride + 1))
        else:
            windows.append(window)
    if groups := sizes.get("g"):
        return str(
            Windowed(groups, sizes["mb"], groups * sizes["icg"], groups * sizes["ocg"], tuple(windows))
        )
    return str(Windowed(whole.groups, sizes["mb"], sizes["ic"], sizes.get("oc"), tuple(windows)))


class Image(NamedTuple):
    """Of a batch normalisation, or with `oc` of an inner product."""

    mb: int
    ic: int
    oc: int | None
    space: tuple[int, ...]

    def spelled(self, legacy: bool = False) -> str:
        """The legacy dialect does not take a lone depth for a cube."""
        stated = (_named if legacy and len(self.space) == 3 else _stated)(self.space)
        space = "".join(f"i{axis}{size}" for axis, size in stated.items())
        return (
            f"{'' if self.mb == 2 else f'mb{self.mb}'}ic{self.ic}{space}{f'oc{self.oc}' if self.oc else ''}"
        )

    def sizes(self) -> dict[str, int]:
        space = {f"i{axis}": size for axis, size in _named(self.space).items()}
        return {"mb": self.mb, "ic": self.ic, **space} | ({"oc": self.oc} if self.oc else {})

    @classmethod
    def of(cls, sizes: Mapping[str, int]) -> "Image":
        space = _completed({axis: sizes[f"i{axis}"] for axis in _AXES if sizes.get(f"i{axis}")})
        return cls(sizes.get("mb", 2), sizes["ic"], sizes.get("oc"), space)


def image(text: str, required: Sequence[str], legacy: bool = False) -> tuple[Image, str]:
    """With the descriptor's name."""
    given, name = split_keyed(text, ["mb", "id", "ih", "iw", *required])
    if missing := [key for key in required if not given.get(key)]:
        raise ValueError(f"it needs {' and '.join(missing)}, above 0")
    if legacy:  # Its images have a height and a width, and a depth only above 1.
        side = given.get("ih") or given.get("iw") or 1
        given |= {"ih": given.get("ih") or side, "iw": given.get("iw") or side}
        given["id"] = 0 if given.get("id") == 1 else given.get("id", 0)
    return Image.of(given), _name(name)


def with_minibatch(settings: Settings, descriptor: str) -> tuple[dict[str, str], str]:
    kept = dict(settings)
    return kept, _with_mb(descriptor, kept.pop("mb"))


@lru_cache(maxsize=1024)
def _with_mb(descriptor: str, size: str) -> str:
    if size == "0":
        return descriptor
    head, _, tail = descriptor.partition("ic")
    return f"{head.partition('mb')[0]}{'' if size == '2' else f'mb{size}'}ic{tail}"
