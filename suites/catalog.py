"""From what a user names to sources, and from an id back to its case."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path

from kernels.errors import InputError
from suites.benchdnn import reader as benchdnn
from suites.builtin import large, primitives, smoke
from suites.builtin.layers import case as layers
from suites.builtin.operations import case as operations
from suites.builtin.runtime import case as runtime
from suites.builtin.selector import case as selector_case
from suites.builtin.selector import generation as selector_suite
from suites.builtin.training import case as training
from suites.debug import case as debug
from suites.kernel_tests import case as kernel_test
from suites.kernel_tests import files as test_files
from suites.kernel_tests.building import BuildCase
from suites.model.case import Case
from suites.model.source import Reading, Source
from suites.nnapi import case as nnapi
from suites.onnx import case as onnx_case
from suites.onnx import reading as onnx_files
from suites.programs import batches
from suites.programs import case as program_test
from suites.programs.program import LISTING_KINDS
from suites.tuning import case as tuning

BUILT_IN: dict[str, Callable[[], list[Source]]] = {
    "smoke": smoke.sources,
    "selector": selector_suite.sources,
    "layers": layers.sources,
    "operations": operations.sources,
    "primitives": primitives.sources,
    "runtime": runtime.sources,
    "training": training.sources,
    "large": lambda: large.sources(parse_case),
}
SUITES = (*BUILT_IN, "onnx")  # The cases of that one come from the onnx package.
_ID_PARSERS: dict[str, Callable[[str, bytes | None], Case]] = {
    "benchdnn": lambda case_id, _: batches.parse_any_id(case_id),
    **dict.fromkeys(LISTING_KINDS, lambda case_id, _: program_test.parse_id(case_id)),
    "selector": lambda case_id, _: selector_case.parse_id(case_id),
    "layers": lambda case_id, _: layers.parse_id(case_id),
    "operations": lambda case_id, _: operations.parse_id(case_id),
    "runtime": lambda case_id, _: runtime.parse_id(case_id),
    "training": lambda case_id, _: training.parse_id(case_id),
    "large": lambda case_id, _: large.parse_id(case_id, parse_case),
    "nnapi": nnapi.parse_id,
    "onnx": onnx_case.parse_id,
    "python": lambda case_id, _: kernel_test.parse_id(case_id),
    "build": lambda case_id, _: BuildCase(case_id.partition("/")[2]),
    "tuning": lambda _, data: tuning.parse(data, parse_case),
}


def open_source(name: str, reading: Reading) -> list[Source]:
    """A built-in suite, a batch, a spec, a model, a Python test, or a folder. `./smoke` is a file."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    if name in SUITES:
        return [onnx_files.read_suite(reading)]
    path = Path(name)
    try:
        if path.is_dir():
            return _open_folder(path, reading)
        if test_files.is_python(path) and path.exists():
            return [test_files.read_file(path)]
        if onnx_files.is_model(path) and path.exists():
            return [onnx_files.read_model(path, reading)]
        if path.suffix.lower() in (".pt", ".pth", ".safetensors", ".tflite", ".gguf") and path.exists():
            raise InputError(f"{name}: clfarm reads a model only as a .onnx file, so export it to ONNX")
        if path.suffix.lower() == ".cl" and path.exists():
            raise InputError(f"{name}: a kernel needs a test; `clfarm init {name}` starts one")
        if path.exists():
            return [(nnapi if nnapi.is_spec(path) else benchdnn).read_file(path, reading)]
        siblings = list(map(str, path.parent.iterdir())) if path.parent.is_dir() else []
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if name.partition("/")[0] in _ID_PARSERS:
        hint = "if it is a case id, write --case before it"
    elif close := difflib.get_close_matches(name, [*SUITES, *siblings], 1):
        hint = f"did you mean {close[0]}?"
    else:
        hint = f"the built-in suites are {', '.join(SUITES)}"
    raise InputError(f"{name}: no such file, folder or suite; {hint}")


def _open_folder(folder: Path, reading: Reading) -> list[Source]:
    specs, tests = nnapi.read_folder(folder, reading), test_files.read_folder(folder)
    batches = (benchdnn.read_file(batch, reading) for batch in benchdnn.top_batches(folder))
    sources = [specs, onnx_files.read_folder(folder), tests, *batches]
    if any(source.count for source in sources):
        return sources
    models = filter(onnx_files.is_model, sorted(folder.iterdir()))
    return [*sources, *(onnx_files.read_model(path, reading) for path in models)]


def needs_data(case_id: str) -> bool:
    """Whether the id only names its case, which must then be found in a source or in history."""
    return case_id.startswith(("nnapi/", onnx_case.NODE_TEST, onnx_case.DATA_TEST))


def parse_case(case_id: str, data: bytes | None = None) -> Case:
    bare = re.sub(r"#\d+$", "", case_id.strip())
    try:
        if bare.startswith(debug.PREFIX):
            return debug.parse_id(bare, lambda inner: parse_case(inner, data))
        if (suite := bare.partition("/")[0]) not in _ID_PARSERS:
            raise ValueError(f"an id starts with {' or '.join(f'{name}/' for name in _ID_PARSERS)}")
        return _ID_PARSERS[suite](bare, data)
    except ValueError as error:
        raise InputError(f"bad case id '{case_id}': {error}. `clfarm list SOURCE` prints ids") from None
