"""A word that chooses devices must choose those that the driver lists for it."""

from msgspec.structs import replace

from kernels.devices import DeviceFacts
from kernels.runtime.platforms import devices_of_type, facts_of, list_devices
from suites.model.case import Finding, Outcome


def _titles(devices: list[DeviceFacts]) -> str:
    return ", ".join(device.title for device in devices) or "nothing"


def check_kind(word: str) -> Finding:
    """Where the driver has no device of the kind, the word must choose none."""
    chosen = [device for device in map(facts_of, list_devices()) if device.answers_to(word)]
    # A simulator claims every type, and is chosen only by its name.
    expected = [device for device in map(facts_of, devices_of_type(word)) if device.kind != "simulator"]
    if chosen == expected:
        return Finding(Outcome.PASS)
    return Finding(Outcome.FAIL, f"'{word}' chooses {_titles(chosen)}; the driver lists {_titles(expected)}")


def check_name(own: DeviceFacts) -> Finding:
    own = replace(own, suffix="")
    devices = [facts_of(device) for device in list_devices()]
    part = own.name[len(own.name) // 4 :][: max(4, len(own.name) // 2)].swapcase()
    if own not in (chosen := [device for device in devices if device.answers_to(part)]):
        return Finding(Outcome.FAIL, f"'{part}', of the name '{own.name}', chooses {_titles(chosen)}")
    if chosen := [device for device in devices if device.answers_to(word := f"no {own.name}")]:
        return Finding(Outcome.FAIL, f"'{word}' is part of no name, and chooses {_titles(chosen)}")
    return Finding(Outcome.PASS)
