"""Makes a driver of this dialect from today's."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kernels.descriptors.operation import Operation
from suites.benchdnn import options
from suites.benchdnn.driver import Descriptors, Dialect, Driver, Option, Settings
from suites.benchdnn.intermediate import attributes

# It changes the settings into today's, and returns today's descriptor.
Translation = Callable[[dict[str, str], str], str]

# The defaults of these changed between releases. So they have none, and a benchdnn gets just what was given.
_UNSTEADY = ("inplace", "scales", "trivial-strides", "prop")


@dataclass(frozen=True)
class _Overruling:
    """Descriptors that also drop the settings which an older option overrules."""

    inner: Descriptors
    overruled: Mapping[str, Collection[str]]

    def parse(self, text: str) -> tuple[str, str]:
        return self.inner.parse(text)

    def sizes(self, descriptor: str) -> dict[str, int]:
        return self.inner.sizes(descriptor)

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return self.inner.resized(descriptor, sizes)

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        dropped = {name for older, names in self.overruled.items() if settings[older] for name in names}
        return self.inner.normalize({k: v for k, v in settings.items() if k not in dropped}, descriptor)


def without_default(option: Option) -> Option:
    return replace(option, default="", bare=False)


def older(
    today: Driver,
    *added: Option,
    translate: Translation | None = None,
    overruled: Mapping[str, Collection[str]] = {},
    **changes: Any,
) -> Driver:
    """An added option replaces today's of its name, or goes ahead of those that it overrules, or last."""
    own = {option.name: option for option in added}
    listed: list[Option] = []
    for option in today.options:
        listed += (own.pop(name) for name in overruled if name in own and option.name in overruled[name])
        if option is options.ATTRIBUTES[0]:
            listed += attributes.OPTIONS
        elif option not in options.ATTRIBUTES:
            usual = without_default(option) if option.name in _UNSTEADY else option
            listed.append(own.pop(option.name, usual))

    def lower(settings: Settings, descriptor: str) -> Operation:
        translated = attributes.translated(settings)
        descriptor = translate(translated, descriptor) if translate else descriptor
        defaults = {option.name: option.default for option in today.options}
        given = {name: value for name, value in translated.items() if value and name in defaults}
        return today.lower(*today.descriptors.normalize(defaults | given, descriptor))

    descriptors = _Overruling(changes.pop("descriptors", today.descriptors), overruled)
    changes |= {"options": (*listed, *own.values()), "descriptors": descriptors, "lower": lower}
    return replace(today, dialect=Dialect.INTERMEDIATE, **changes)
