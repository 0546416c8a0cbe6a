"""A generated test as a case, and the reading of specs into cases."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernels.descriptors.operation import Operation
from kernels.errors import InputError
from suites.model.case import Entry, Finding, Harness, Outcome
from suites.model.source import Listed, Reading, Source
from suites.nnapi.model import Test, decode_test

PREFIX = "nnapi/GeneratedTests."
SUFFIX = ".mod.py"

# They often only lead up to the operation under test.
_HELPERS = ("ADD", "RESHAPE", "BOX_WITH_NMS_LIMIT")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class SpecCase:
    id: str
    suite: str
    data: bytes  # The encoded test, which is a tenth of the size of the decoded one.

    @classmethod
    def of(cls, test: Test, data: bytes) -> "SpecCase":
        names = [node.operation for graph in test.graphs[:1] for node in reversed(graph.nodes)]
        subject = next((name for name in names if name not in _HELPERS), names[0] if names else "unreadable")
        return cls(PREFIX + test.name, f"nnapi/{subject.lower()}", data)

    def operations(self) -> list[Operation]:
        from suites.nnapi.checking import operations_of

        return operations_of(decode_test(self.data))

    def run(self, harness: Harness) -> Finding:
        from suites.nnapi.checking import check

        test = decode_test(self.data)
        return Finding(Outcome.ERROR, test.unreadable) if test.unreadable else check(test, self.data, harness)


def parse_id(case_id: str, data: bytes | None) -> SpecCase:
    if data is None:
        raise ValueError("it only names a test, which must be looked up in its spec")
    return SpecCase.of(decode_test(data), data)


def is_spec(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIX)


def read_file(path: Path, reading: Reading) -> Source:
    from suites.nnapi.spec.expansion import read_spec

    if not (tests := read_spec(path, reading.generation)):
        _log.warning(f"{path}: the spec has no Example, and so no test")
    return Listed(_entries(tests))


def read_folder(folder: Path, reading: Reading) -> Source:
    """A spec that cannot be read becomes one case, whose outcome is `error`."""
    from suites.nnapi.spec.expansion import stem_of

    entries: list[Entry] = []
    unreadable: list[str] = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if is_spec(path) and not path.is_dir() and not is_hidden:
            try:
                entries += read_file(path, reading)
            except InputError as error:
                unreadable.append(str(error))
                entries += _entries([Test(name=stem_of(path), unreadable=str(error))])
    return Listed(entries, unreadable)


def _entries(tests: Iterable[Test]) -> list[Entry]:
    return [Entry(SpecCase.of(test, data := test.encoded()), data=data) for test in tests]
