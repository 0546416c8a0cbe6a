"""A case of the selector suite, and its id: selector/OPERATION/TYPES/SIZES[/OPTION[=VALUE]]..."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernels.descriptors.lstm import GATE_ORDERS, LAYOUTS, LstmElt, LstmGemm, Storage
from kernels.descriptors.matmul import Matmul
from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType, Role, Tensor, dense_strides
from kernels.devices import DeviceFacts
from kernels.errors import Unimplemented
from kernels.selection.selector import rank
from kernels.selection.tunings import Variant
from suites.builtin.selector import expectations
from suites.execution.case import ProblemCase
from suites.model.case import Finding, Harness, Outcome


def _storage_options(operation: type[LstmGemm | LstmElt]) -> dict[str, str]:
    tensor = "|".join(("all", *operation.schema.tensors))
    return {"direction": "0|1", "offset": tensor, "pitch": tensor, **dict.fromkeys(LAYOUTS[1:], tensor)}


# The values that each option takes.
_GEMM = {"bias": "", "hidden": "", "input_y": "2", "hidden_y": "2", "sequence": "[2-9]"}
_ELT = {"cell": "", "cell_y": "2", "clip": r"\d\.\d{1,3}", "input_forget": "", "order": "|".join(GATE_ORDERS)}
_STORAGE = dict.fromkeys(("transposed", "pitch"), "all|src|wei|dst")
# For each operation: the letters of its sizes, its types, and its options.
_GRAMMARS = {
    "lstm_gemm": ("bih", "f32|f16", _GEMM | _storage_options(LstmGemm)),
    "lstm_elt": ("bh", "f32|f16", _ELT | _storage_options(LstmElt)),
    "matmul": ("bmnk", "f32|f16|bf16", {"bias": "|column|scalar|full", "shared": "src|wei", **_STORAGE}),
}


@dataclass(frozen=True, slots=True)
class SelectorCase(ProblemCase):
    name: str  # Of the operation.
    types: tuple[str, str]  # Of the inputs, and of the output.
    extents: dict[str, int]  # By the id's letters.
    options: dict[str, str]
    kernel: str | None = None  # The only one to run, perhaps with tunables. A device that cannot says why.

    @property
    def id(self) -> str:
        return self._seed + (f"/kernel={self.kernel}" if self.kernel else "")

    @property
    def _seed(self) -> str:
        sizes = "".join(f"{letter}{size}" for letter, size in self.extents.items())
        options = (f"{key}={value}" if value else key for key, value in sorted(self.options.items()))
        return "/".join(("selector", self.name, ":".join(dict.fromkeys(self.types)), sizes, *options))

    @property
    def suite(self) -> str:
        return f"selector/{self._kernel_name or self.name}"

    @property
    def _kernel_name(self) -> str | None:
        return self.kernel and Variant.parse(self.kernel).kernel

    def lowered(self) -> Operation:
        return {"lstm_gemm": _gemm, "lstm_elt": _elt, "matmul": _matmul}[self.name](self)

    def sizes(self) -> dict[str, int]:
        return {letter.upper(): size for letter, size in self.extents.items()}

    def resized(self, sizes: dict[str, int]) -> "SelectorCase":
        return replace(self, extents={name.lower(): size for name, size in sizes.items()})

    def run(self, harness: Harness) -> Finding:
        from suites.execution.problem import Problem

        operation, forced = self.operation(), harness.context.kernel
        if self.kernel and forced not in (None, self._kernel_name):
            raise Unimplemented(f"the case is for {self._kernel_name}, not {forced}")
        if surprise := next(self.surprises(harness.device.facts), None):
            return Finding(Outcome.FAIL, surprise)
        return Problem(operation, self._seed, self.kernel).run(harness, every_kernel=True)

    def surprises(self, device: DeviceFacts) -> Iterator[str]:
        """Where the ranking of the built-in kernels is not the expected one. A pack's are left out of it."""
        from kernels.selection.library import built_in

        expected = expectations.ranking(self, device)
        eligible = [pick for pick in rank(self.operation(), device, built_in()) if pick.is_eligible]
        tuned = expectations.tuned(self, device)
        if tuned and (first := eligible.pop(0).kernel.name) not in tuned:
            yield f"the selector picks {first}; expected {' or '.join(tuned)}"
            return
        if (names := [pick.kernel.name for pick in eligible]) != list(expected):
            yield f"the selector ranks {', '.join(names) or 'no kernel'}; expected {', '.join(expected)}"
            return
        for pick in eligible:
            sizes = [(launch.global_size, launch.local_size) for launch in pick.plan.launches]
            if sizes != expected[pick.kernel.name]:
                yield f"{pick.kernel.name} is dispatched as {sizes}; expected {expected[pick.kernel.name]}"


def parse_id(case_id: str) -> SelectorCase:
    """Raises ValueError with the reason."""
    _, name, types, sizes, *parts = [*case_id.split("/"), *[""] * (3 - case_id.count("/"))]
    if name not in _GRAMMARS:
        raise ValueError(f"after selector/ comes one of {', '.join(_GRAMMARS)}")
    letters, dtype, known = _GRAMMARS[name]
    if not re.fullmatch(f"({dtype})(:({dtype}))?", types):
        raise ValueError(f"the types are INPUT[:OUTPUT], of {dtype}")
    if not (numbers := re.fullmatch("".join(f"{letter}([0-9]{{1,9}})" for letter in letters), sizes)):
        raise ValueError(f"the sizes read {''.join(f'{letter}N' for letter in letters)}")
    options = {key: value for key, _, value in (part.partition("=") for part in parts)}
    kernel = options.pop("kernel", None)
    for key, value in options.items():
        if key not in known or not re.fullmatch(known[key], value):
            raise ValueError(f"{name} has no option '{key}' with the value '{value}'")
    first, _, last = types.partition(":")
    extents = dict(zip(letters, map(int, numbers.groups()), strict=True))
    return SelectorCase(name, (first, last or first), extents, options, kernel)


def _applies(case: SelectorCase, option: str, tensor: str) -> bool:
    return case.options.get(option) in ("all", tensor)


def _storage(case: SelectorCase, *tensors: str) -> dict[str, Storage]:
    return {
        name: Storage(
            DataType(case.types[name == "output"]),
            next((layout for layout in LAYOUTS if _applies(case, layout, name)), LAYOUTS[0]),
            offset=3 if _applies(case, "offset", name) else 0,  # Odd, so that no vector load is aligned.
            padding=int(_applies(case, "pitch", name)),
        )
        for name in tensors
    }


def _gemm(case: SelectorCase) -> LstmGemm:
    options = case.options
    optional = {"bias", "hidden"} & options.keys() | ({"recurrent"} if "hidden" in options else set())
    return LstmGemm(
        storage=_storage(case, "input", "weights", "output", *optional),
        batch=case.extents["b"],
        input_size=case.extents["i"],
        hidden_size=case.extents["h"],
        directions=1 + ("direction" in options),
        direction=int(options.get("direction", 0)),
        **{key: int(options.get(key, 1)) for key in ("sequence", "input_y", "hidden_y")},
    )


def _elt(case: SelectorCase) -> LstmElt:
    options = case.options
    return LstmElt(
        storage=_storage(case, "input", "output", *options.keys() & {"cell"}),
        batch=case.extents["b"],
        hidden_size=case.extents["h"],
        directions=1 + ("direction" in options),
        direction=int(options.get("direction", 0)),
        cell_y=int(options.get("cell_y", 1)),
        order=options.get("order", GATE_ORDERS[0]),
        clip=float(options.get("clip", 0)),
        input_forget="input_forget" in options,
    )


def _matmul(case: SelectorCase) -> Matmul:
    b, m, n, k = case.extents.values()

    def matrices(name: str, rows: int, columns: int) -> Tensor:
        shape = (1 if _applies(case, "shared", name) else b, rows, columns)
        padded = [size + _applies(case, "pitch", name) for size in shape]
        strides = dense_strides(padded, (0, 2, 1) if _applies(case, "transposed", name) else None)
        return Tensor.numbered(Role.INPUT, DataType(case.types[name == "dst"]), shape).strided(strides)

    shapes = {"": (1, 1, n), "column": (1, m, 1), "scalar": (1, 1, 1), "full": (b, m, n)}
    kind = case.options.get("bias")
    bias = None if kind is None else Tensor.numbered(Role.INPUT, DataType(case.types[1]), shapes[kind])
    return Matmul.of(matrices("src", m, k), matrices("wei", k, n), matrices("dst", m, n), bias)
