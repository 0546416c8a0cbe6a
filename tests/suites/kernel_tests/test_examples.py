"""The tests of docs/examples/language_model catch faults in their kernels, and shrink them.

tests/e2e/test_kernel_tests.py runs them unchanged. Without CLFARM_TEST_LONG, each gets only its first fault.
"""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from farm.triage.shrinker import Shrinker
from kernels.runtime import replay
from suites.debug.case import DebugCase, DebugMode
from suites.kernel_tests.files import read_file, read_folders
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support.kernel_tests import EXAMPLES

TESTS = "test_language_model.py"
# Each test's file, and three faults. Those that name 4096 lose one term of the longest sum, and of no other.
FAULTS = {
    "rms_norm": (
        "rms_norm.cl",
        ("squares += LOAD", "if (i != 4096 - 1) squares += LOAD"),
        ("/ n + eps)", "/ n) + eps"),
        ("row * x_stride", "row * n * sizeof(real)"),
    ),
    "masked_softmax": (
        "softmax.cl",
        ("sum += exp", "if (i != 4096 - 20) sum += exp"),
        ("mask + row * n", "mask"),
        (
            "row[i] * scale + (mask ? vload_half(i, mask) : 0.0f)",
            "(row[i] + (mask ? vload_half(i, mask) : 0)) * scale",
        ),
    ),
    "rope": (
        "rope.cl",
        ("positions[token]", "positions[0]"),
        ("-2.0f * pair / depth", "-2.0f * pair / (depth + 0.01f)"),
        ("a * sin(angle) + b", "row[pair] * sin(angle) + b"),
    ),
    "swiglu": (
        "swiglu.cl",
        ("exp(-gate)", "exp(-fmax(gate, -5.0f))"),
        ("min(first + WIDTH, n)", "first + WIDTH"),
        ("x_offset + row", "row"),
    ),
    "matvec_q4_0": (
        "matvec.cl",
        ("own += ((row[b].qs[i] >> 4)", "if (32 * b + 16 + i != 4096 - 1) own += ((row[b].qs[i] >> 4)"),
        ("(row[b].qs[i] >> 4)", "((char)row[b].qs[i] >> 4)"),
        ("sum += scale_of(&row[b].d) * own", "sum = scale_of(&row[b].d) * own"),
    ),
    "matvec_q6_k": (
        "matvec.cl",
        ("sum += scale_of(&row[i", "if (i != 4096 - 1) sum += scale_of(&row[i"),
        ("char scales[16]", "uchar scales[16]"),
        ("32 * side + lane]", "lane]"),
    ),
    "attention": (
        "attention.cl",
        ("score *= scale;", "score *= scale; if (p == 4096 - 2) continue;"),
        ("queries + query + 1;", "queries + max(query, 1) + (query < queries - 1 || queries > 1);"),
        ("total * fade + weight", "total + weight"),
    ),
    "image_conv": (
        "image_conv.cl",
        ("CLK_ADDRESS_CLAMP ", "CLK_ADDRESS_CLAMP_TO_EDGE "),
        ("tap % 3 - 1, tap / 3 - 1", "tap / 3 - 1, tap % 3 - 1"),
        ("at.x >= size.x", "at.x >= size.x / 8 * 8"),
    ),
}
COUNT = 3 if os.environ.get("CLFARM_TEST_LONG") else 1
PLANTED = [(test, file, *fault) for test, (file, *faults) in FAULTS.items() for fault in faults[:COUNT]]


def test_each_has_at_most_fifteen_lines():
    functions = [
        node for node in ast.parse((EXAMPLES / TESTS).read_text()).body if isinstance(node, ast.FunctionDef)
    ]
    lengths = {
        f.name.removeprefix("test_"): f.end_lineno - f.lineno + 1 for f in functions if f.name != "softmax"
    }
    assert lengths.keys() == FAULTS.keys()
    assert max(lengths.values()) <= 15


@pytest.mark.parametrize(("test", "file", "right", "wrong"), PLANTED)
def test_a_planted_fault_is_caught_and_shrunk(harness, tmp_path, test, file, right, wrong):
    folder = shutil.copytree(EXAMPLES, tmp_path / "example")
    source = (folder / file).read_text()
    assert source.count(right) == 1
    (folder / file).write_text(source.replace(right, wrong))
    listed = read_file(folder / TESTS)
    harness = harness.with_context(Context(tests=read_folders(listed.files)))
    cases = [entry.case for entry in listed if entry.case.test == f"test_{test}"]
    is_long_sum = "4096" in wrong
    cases = [case for case in cases if not is_long_sum or max(case.sizes().values()) >= 4095]
    findings = ((case, case.run(harness)) for case in cases)
    case, failure = next((case, finding) for case, finding in findings if finding.outcome is not Outcome.PASS)
    assert failure.outcome is Outcome.FAIL, failure.message

    shrinker = Shrinker(
        case, failure, lambda some: [c.run(harness) for c in some], case.domains(harness.context)
    )
    shrinker.shrink()
    *others, largest = sorted(shrinker.smallest.sizes.values())
    assert max(others) <= 16
    assert 4076 < largest <= 4096 if is_long_sum else largest <= 1056

    for name, content in DebugCase(DebugMode.CAPTURE, shrinker.smallest.case).run(harness).files.items():
        (tmp_path / name).write_bytes(content)
    script = shutil.copy(replay.__file__, tmp_path / "repro.py")
    ended = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True)
    assert (ended.returncode, "FAULT in run 1" in ended.stdout) == (1, True), ended
