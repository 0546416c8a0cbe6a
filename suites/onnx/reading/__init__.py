"""From ONNX's files to cases. This module alone loads without the onnx package."""

import importlib.util
from pathlib import Path

from kernels.errors import InputError
from suites.model.source import Listed, Reading, Source

TEST_MODEL, DATA_SETS = "model.onnx", "test_data_set_*"
_OLDEST_ONNX = (1, 24)  # Earlier releases drop a function's default attributes, and have other goldens.
_ADVICE = "install clfarm with its extra, as '.[onnx]'"


def _require_onnx(name: object) -> None:
    if not importlib.util.find_spec("onnx"):
        raise InputError(f"{name}: it needs the onnx package: {_ADVICE}")
    from onnx import __version__ as version

    if tuple(map(int, version.split(".")[:2])) < _OLDEST_ONNX:
        oldest = ".".join(map(str, _OLDEST_ONNX))
        raise InputError(f"{name}: it needs onnx {oldest} or later, and this is {version}: {_ADVICE}")


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def read_suite(reading: Reading) -> Source:
    _require_onnx("onnx")
    from suites.onnx.reading.tests import node_tests

    return node_tests(reading.cache)


def read_model(path: Path, reading: Reading) -> Source:
    _require_onnx(path)
    from suites.onnx.reading.layers import layers_of

    return layers_of(path, reading.dims, reading.float_type)


def read_folder(folder: Path) -> Source:
    """The tests in it, or below it, that have the layout of ONNX's test data."""
    tests = [path.parent for path in sorted(folder.rglob(TEST_MODEL)) if any(path.parent.glob(DATA_SETS))]
    if not tests:
        return Listed([])
    _require_onnx(folder)
    from suites.onnx.reading.tests import data_tests

    return data_tests(folder, tests)
