"""All that one call of a test has asked for: its tensors, its launches and its expectations."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from kernels.descriptors.tensor import Role
from kernels.errors import TestError, at_place
from kernels.planning.plan import Plan, Sums
from suites.checking.approx import Approx
from suites.kernel_tests.expectations import Expectation
from suites.kernel_tests.launches import Call, Scratch
from suites.kernel_tests.tensors import Storage, TestTensor, Written
from suites.kernel_tests.written_blocks import WrittenBlocks
from suites.tracing.graph import Step, Trace


class Recording:
    def __init__(self, seed: str, trace: Trace) -> None:
        self.seed, self.trace = seed, trace
        self.tensors: dict[Step, TestTensor] = {}
        self.calls: list[Call] = []
        self.expectations: dict[Step, Expectation] = {}
        self.used_outputs: list[Step] = []  # By expressions. Each comes after those that its own uses.
        self.flops = 0
        self.reads_device = False  # Whether the test has asked for its facts.
        self.traffic: int | None = None  # In bytes, if the test states it.

    @property
    def next_seed(self) -> str:
        return f"{self.seed} {len(self.tensors)}"

    @property
    def written_blocks(self) -> list[WrittenBlocks]:
        return [tensor for tensor in self.tensors.values() if isinstance(tensor, WrittenBlocks)]

    @property
    def declared_sums(self) -> set[str]:
        return {s.assumptions.sums for each in self.expectations.values() for s in each.statements}

    def add(self, role: Role, storage: Storage, within: Any = None, data: Any = None) -> TestTensor:
        if storage.format and role is not Role.INPUT:
            return self._add_blocks(role, storage, within, data)
        kind = {Role.INPUT: TestTensor, Role.SCRATCH: Scratch}.get(role, Written)
        tensor = kind(self.trace, role, storage, self.next_seed, within, data)
        self.tensors[tensor.step] = tensor
        if isinstance(tensor, Written):
            self.expectations[tensor.step] = Expectation(tensor)
            tensor.after_expect = partial(self._after_expect, tensor)
        return tensor

    def _add_blocks(self, role: Role, storage: Storage, within: Any, data: Any) -> WrittenBlocks:
        assert storage.format
        blocks = WrittenBlocks(self.trace, Role.OUTPUT, storage, self.next_seed, within, data)
        self.tensors[blocks.step], blocks.fields = blocks, {}
        before = {} if data is None else storage.format.fields_of(blocks.values(0))
        *outer, count = storage.shape
        for name, (dtype, length) in storage.format.fields.items():
            shape = (*outer, count // storage.format.count, length)
            field = self.add(role, Storage(shape, dtype, 0, None, ""), None, before.get(name))
            assert isinstance(field, Written)
            blocks.fields[name] = field
        return blocks

    def _after_expect(self, tensor: Written) -> Approx:
        """Until the kernels have run, an output stands for what is expected of it."""
        if (expectation := self.expectations[tensor.step]).gap:
            raise TestError(
                "an output has no values until t.expect has covered all of it, since the kernels run only "
                "when the test has returned"
            )
        self.used_outputs.append(tensor.step)
        return tensor.content(expectation.expected(lambda step: self.tensors[step].current).value)

    def name_after(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            if isinstance(value, TestTensor) and not value.name:
                value.name = name

    def finish(self, test: str, definition: str) -> None:
        """Names the remaining tensors. Raises `TestError` if the test would leave something unchecked."""
        taken: set[str] = set()
        for number, tensor in enumerate(self.tensors.values(), 1):
            if not tensor.name or tensor.name in taken:
                tensor.name = f"{tensor.name or 'tensor'} {number}"
            taken.add(tensor.name)
            for name, field in tensor.fields.items() if isinstance(tensor, WrittenBlocks) else ():
                field.name = f"{tensor.name}.{name}"
        if not self.calls:
            hint = "call what t.kernel returns, with the global size, the local size and the arguments"
            raise TestError(at_place(definition, f"{test} launches nothing; {hint}"))
        if not self.expectations:
            problem = f"{test} has no t.output or t.inout, so nothing would be checked"
            raise TestError(at_place(definition, problem))
        given = {a.step for call in self.calls for a in call.arguments if isinstance(a, TestTensor)}
        given |= {
            f.step for blocks in self.written_blocks if blocks.step in given for f in blocks.fields.values()
        }
        for step, expectation in self.expectations.items():
            tensor = expectation.tensor
            if gap := expectation.gap:
                raise TestError(at_place(tensor.place, f"{tensor.name}: no t.expect covers {gap}"))
            if step not in given:
                raise TestError(at_place(tensor.place, f"{tensor.name} is given to no kernel"))

    def plan(self) -> Plan:
        launches = (
            *(launch for blocks in self.written_blocks for launch in blocks.copies(into_blocks=True)),
            *(call.launch() for call in self.calls),
            *(launch for blocks in self.written_blocks for launch in blocks.copies(into_blocks=False)),
        )
        # OpenCL 1.2 refuses a launch of no work items.
        sums = Sums.MATRIX if Sums.MATRIX in self.declared_sums else Sums.F32
        return Plan(tuple(launch for launch in launches if all(launch.global_size)), sums=sums)
