"""Facts about a device, and the names by which people and history know it."""

import re
from functools import cached_property

from msgspec import Struct

MATRIX = "matrix"  # Matrix units that clfarm can reach. An executor drops it if they fail their probe.
CAPABILITIES = ("fp16", "fp64", "int64", "subgroups", "intel-subgroups", "images", MATRIX)

_PLATFORM_NAMES = {
    "portable computing language": "pocl",
    "nvidia": "nvidia",
    "intel": "intel",
    "amd": "amd",
    "rusticl": "rusticl",
    "oclgrind": "oclgrind",
}


class DeviceFacts(Struct, frozen=True, kw_only=True, dict=True):
    """What a driver says about one device."""

    name: str
    kind: str  # "cpu", "gpu", "accelerator" or "simulator"
    vendor: str
    platform: str
    platform_version: str
    driver: str
    compute_units: int
    memory: int  # Bytes, as are the next two.
    max_allocation: int
    alignment: int
    capabilities: frozenset[str] = frozenset()  # Of CAPABILITIES.
    subgroup_sizes: tuple[int, ...] = ()  # Those that a kernel can require.
    max_group_size: int = 256
    local_memory: int = 32768  # Bytes for a group.
    vector_width: int = 1  # Floats in one of its own vectors.
    is_embedded: bool = False  # It has OpenCL's embedded profile, which promises less.
    board: str = ""  # The product's name, where the driver gives one beside a more general `name`.
    shares_memory: bool = False  # With the host, whose memory `memory` then depends on.
    suffix: str = ""  # Of its model, where unlike hardware has the plain one.
    driver_hash: str = ""  # The SHA-256 of the driver's library, where that is known.

    @cached_property
    def stack(self) -> str:
        """A short name for the platform."""
        platform = self.platform.casefold()
        return next((short for part, short in _PLATFORM_NAMES.items() if part in platform), slug(platform))

    @cached_property
    def hardware(self) -> str:
        """The device's name, without the parts that change with the driver."""
        name = self.name
        if self.stack == "pocl" and self.kind == "cpu":
            # PoCL puts its back end and LLVM's name for the core first: "pthread-haswell-AMD EPYC".
            name = re.sub(r"^(?:[a-z0-9_()]+-)+(?=[A-Z]|\d+th )|^(?:pthread|basic|cpu)-", "", name)
        # Mesa appends its compiler's and the kernel's versions: "llvmpipe (LLVM 15.0.6, 256 bits)".
        name = re.sub(r"\([^()]*\d\.\d[^()]*\)|\((?:R|TM|tm)\)", "", name)
        return " ".join(name.split())

    @cached_property
    def plain_model(self) -> str:
        hardware = slug(self.hardware)
        return hardware if hardware.startswith(self.stack) else f"{self.stack}-{hardware}"

    @cached_property
    def model(self) -> str:
        """Names the hardware under its platform, and stays the same when the driver is upgraded."""
        return f"{self.plain_model}-{self.suffix}" if self.suffix else self.plain_model

    @cached_property
    def title(self) -> str:
        """The name to show. One CPU appears under several platforms, so it says which."""
        name = f"{self.hardware} {self.suffix}".strip()
        return name if slug(name) == self.model else f"{name} ({self.stack})"

    @property
    def hardware_label(self) -> str:
        """Tells it from other hardware of its name."""
        memory = "" if self.shares_memory else f"{round(self.memory / 2**30)}gb"
        return slug(f"{self.board} {self.compute_units}cu {memory}")

    def is_like(self, other: "DeviceFacts") -> bool:
        """Of two of one name. A CPU's cores and memory are its machine's, and ECC takes part of a card's."""
        if self.kind in ("cpu", "simulator"):
            return True
        low, high = sorted((self.memory, other.memory))
        has_board = self.board == other.board or not (self.board and other.board)
        has_memory = self.shares_memory or high < 1.2 * low
        return has_board and has_memory and self.compute_units == other.compute_units

    def has_driver_of(self, other: "DeviceFacts") -> bool:
        """Two binaries of one version are two drivers."""
        hashes = {self.driver_hash, other.driver_hash} - {""}
        return self.driver == other.driver and len(hashes) < 2

    def driver_beside(self, *others: "DeviceFacts") -> str:
        """Its driver's version, with the start of its hash if some other has another binary of that."""
        is_ambiguous = any(other.driver == self.driver and not self.has_driver_of(other) for other in others)
        return f"{self.driver} ({self.driver_hash[:8]})" if is_ambiguous else self.driver

    def lacking(self, needs: frozenset[str]) -> frozenset[str]:
        """Only an embedded device has to list int64."""
        return needs - self.capabilities - (frozenset() if self.is_embedded else {"int64"})

    @property
    def is_wide(self) -> bool:
        """Whether it runs thousands of work items at once, rather than vectors on a few cores."""
        return self.kind != "cpu"

    @property
    def float_vector(self) -> int:
        """The width of the vector type that suits it: 4, 8 or 16."""
        return 16 if self.vector_width >= 16 else 8 if self.vector_width >= 8 else 4

    def answers_to(self, word: str) -> bool:
        """Whether `word` is its kind, or a part of its name, its platform's or its driver's."""
        word = word.casefold()
        if word in ("cpu", "gpu"):
            return word == self.kind
        names = (self.name, self.title, self.model, self.platform, self.driver, f"{self.stack} {self.driver}")
        return any(word in name.casefold() for name in names)


# For a plan that is asked for without a device. It has the full profile's least local memory.
MODEST_GPU = DeviceFacts(
    name="",
    vendor="",
    platform="",
    platform_version="",
    driver="",
    kind="gpu",
    compute_units=16,
    memory=1 << 30,
    max_allocation=1 << 28,
    alignment=128,
)


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")
