"""Tests with goldens: those of the onnx package, and folders in the layout of its test data."""

import hashlib
import logging
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from msgspec.structs import replace
from onnx import numpy_helper

from kernels.errors import InputError
from suites.checking.hashing import judging_code
from suites.model.case import Entry
from suites.model.source import Listed, Source
from suites.onnx.case import DATA_TEST, NODE_TEST, GoldenCase
from suites.onnx.graph import Array, DataSet, NodeTest
from suites.onnx.reading import DATA_SETS, TEST_MODEL
from suites.onnx.reading.files import load_model
from suites.onnx.reading.protos import ONNX_ERRORS, array_of, graph_of, inlined, opsets_of

_MOST_BYTES = 1 << 24  # A test travels with its case, and stays in history.
_Stored = tuple[str, str, bytes]  # A test's id, its subject and its encoding.
# Why a right answer may miss these tests' goldens.
_FLAWS = {
    r"test_logsoftmax_small_log_probability_.*_expanded.*": (
        "its graph takes the logarithm of a sum that rounds to 1, and its golden is not 0"
    ),
    "test_attention_4d_causal_fp16_expanded": "its golden depends on roundings to f16 within a Softmax",
    r"test_cast(like)?_(FLOAT|FLOAT16)_to_U?INT4(_expanded)?": (
        "ONNX does not define the cast of a float that is out of range, and its golden has what the "
        "installed ml_dtypes gives"
    ),
}
_log = logging.getLogger(__name__)


def _array(value: Any, folder: str) -> Array:
    is_message = isinstance(value, onnx.TensorProto)
    return array_of(numpy_helper.to_array(value, folder) if is_message else np.asarray(value))


def _has_only_tensors(model: onnx.ModelProto) -> bool:
    return all(value.type.HasField("tensor_type") for value in (*model.graph.input, *model.graph.output))


def converted(
    model: onnx.ModelProto, data_sets: Iterable[tuple[Sequence[Any], Sequence[Any]]], folder: str = ""
) -> NodeTest:
    """Each data set has its inputs and its goldens."""
    subject = model.graph.node[0].op_type if len(model.graph.node) == 1 else "graph"
    if not _has_only_tensors(model):
        return NodeTest(subject=subject, lack="clfarm has no sequences, maps or optional values")
    arrays = ([tuple(_array(value, folder) for value in side) for side in sides] for sides in data_sets)
    try:
        model = inlined(model)
    except RuntimeError as error:
        return NodeTest(subject=subject, lack=f"onnx {onnx.__version__} cannot expand its functions: {error}")
    graph = graph_of(model.graph, opsets_of(model), folder)
    return NodeTest(subject=subject, graph=graph, data_sets=tuple(DataSet(*sides) for sides in arrays))


def _entries(tests: Iterable[_Stored]) -> list[Entry]:
    """The package's tests cover more than any set of kernels does, so those may be unimplemented."""
    return [Entry(GoldenCase(*test), test[0].startswith(NODE_TEST), test[-1]) for test in tests]


def flaw_of(name: str) -> str:
    """What is wrong with the node test of that name, or nothing."""
    return next((why for names, why in _FLAWS.items() if re.fullmatch(names, name)), "")


def _built() -> list[_Stored]:
    from onnx.backend.test.case.node import collect_testcases

    _log.info(
        "building the node tests of onnx %s, which takes about a minute the first time", onnx.__version__
    )
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    stored = []
    for case in sorted(cases, key=attrgetter("name")):
        assert case.model and case.data_sets
        test = converted(case.model, case.data_sets)
        test = replace(test, relative=case.rtol, absolute=case.atol, flaw=flaw_of(case.name))
        stored.append((NODE_TEST + case.name, test.subject, test.encoded()))
    return stored


def node_tests(cache: Path | None) -> Source:
    """The cache holds those of one release of onnx, as one version of clfarm read them."""
    if not cache:
        return Listed(_entries(_built()))
    file = cache / "onnx" / f"{onnx.__version__}-{hashlib.sha256(judging_code()).hexdigest()[:16]}.msgpack"
    try:
        return Listed(_entries(msgspec.msgpack.decode(file.read_bytes(), type=list[_Stored])))
    except (OSError, msgspec.DecodeError):
        tests = _built()
    file.parent.mkdir(parents=True, exist_ok=True)
    for older in file.parent.glob("*.msgpack"):
        older.unlink(missing_ok=True)
    (partial := file.with_suffix(f".{os.getpid()}")).write_bytes(msgspec.msgpack.encode(tests))
    partial.replace(file)
    return Listed(_entries(tests))


def _tensors(data_set: Path, side: str, count: int) -> list[onnx.TensorProto]:
    return [onnx.load_tensor(data_set / f"{side}_{number}.pb") for number in range(count)]


def _read(folder: Path) -> NodeTest:
    if sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) > _MOST_BYTES:
        lack = f"a test has at most {_MOST_BYTES >> 20} MB; name its {TEST_MODEL} to test its layers"
        return NodeTest(subject="graph", lack=lack)
    graph = (model := load_model(folder / TEST_MODEL)).graph
    inputs = {value.name for value in graph.input} - {tensor.name for tensor in graph.initializer}
    data_sets = (
        (_tensors(each, "input", len(inputs)), _tensors(each, "output", len(graph.output)))
        for each in sorted(folder.glob(DATA_SETS))
    )
    try:
        return converted(model, data_sets, str(folder))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    except (DecodeError, *ONNX_ERRORS) as error:
        raise InputError(f"{folder}: its model or its data is damaged: {error}") from None


def data_tests(top: Path, folders: Iterable[Path]) -> Source:
    """A test that cannot be read becomes a case whose outcome is `error`."""
    tests, unreadable = list[_Stored](), []
    for folder in folders:
        try:
            test = _read(folder)
        except InputError as error:
            unreadable.append(str(error))
            test = NodeTest(subject="unreadable", unreadable=str(error))
        name = folder.resolve().name if folder == top else folder.relative_to(top).as_posix()
        tests.append((DATA_TEST + quote(name), test.subject, test.encoded()))
    return Listed(_entries(tests), unreadable)
