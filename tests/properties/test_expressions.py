"""The spec interpreter and the manifests' formulas, against Python itself."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kernels.descriptors.matmul import Matmul
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import InputError, ManifestError
from kernels.packs.folder import Pack
from kernels.packs.formula import Formula
from kernels.packs.manifest import kernels_of
from suites.nnapi.python.interpreter import Interpreter
from tests.support.packs import KEYS, SOURCE
from tests.support.records import facts

VALUES = {"M": 7, "N": 24, "K": 0}
ARITHMETIC = [
    *(f"({{0}} {sign} {{1}})" for sign in ("+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=")),
    *("(-{0})", "(not {0})", "min({0}, {1})", "max({0}, {1}, {2})", "abs({0})"),
    *(
        "({0} if {1} else {2})",
        "({0} < {1} <= {2})",
        "({0} in ({1}, {2}))",
        "(0 < {0} and 0 < {1})",
        "(0 < {0} or not {1})",
    ),
]
OF_SPECS = [
    *("({0} and {1})", "({0} or {1})"),
    *(
        "[{0}, {1}]",
        "({0}, {1})",
        "{0}[{1}]",
        "{0}[{1}:{2}]",
        "len({0})",
        "sum({0})",
        "sorted({0})",
        "list(zip({0}, {1}))",
    ),
    *(
        "[M for M in {0} if {1}]",
        "(lambda N, K={0}: {1})({2})",
        "{{1: {0}}}[1]",
        "int({0})",
        "str({0})",
        "[*{0}, {1}]",
    ),
]


def expressions(forms):
    leaves = st.sampled_from([*VALUES, "0", "1", "(-2)", "3", "0.5"])
    return st.recursive(
        leaves,
        lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner, inner),
        max_leaves=12,
    )


def by_python(text):
    """Nothing, where Python raises."""
    try:
        return [eval(text, dict(VALUES))]
    except (ArithmeticError, TypeError, ValueError, LookupError):
        return []


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(st.lists(expressions(ARITHMETIC + OF_SPECS), min_size=5, max_size=5))
def test_a_spec_computes_what_python_does(texts):
    for text in texts:
        kept = []
        try:
            Interpreter("spec").run(f"keep({text})", {"keep": kept.append, **VALUES})
        except InputError as error:
            assert str(error).startswith("spec:1: ")
        assert repr(kept) == repr(by_python(text)), text


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(st.lists(expressions(ARITHMETIC), min_size=5, max_size=5))
def test_a_formula_computes_what_python_does(texts):
    for text in texts:
        try:
            got = [Formula(text, VALUES, "here")(VALUES)]
        except ManifestError:
            got = []
        assert got == by_python(text), text


toml = st.recursive(
    (
        st.integers(-2, 2**40)
        | st.booleans()
        | st.sampled_from(["", "f32", "M", "N // 0", "src", "1.5", "'x'", "(M,)"])
    ).map(json.dumps),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | inner.map("{{ dst = {} }}".format)
    ),
    max_leaves=4,
)
keys = st.sampled_from(
    [*KEYS, "priority", "when", "defines", "tune", "needs", "features", "options", "subgroup-size"]
)


@example([("args", "[false]"), ("global", "[0, 0]")])
@given(st.lists(st.tuples(keys, toml), min_size=5, max_size=5))
def test_a_manifest_gives_a_launch_or_names_its_file(changes):
    matmul = Matmul.of(
        *(Tensor.numbered(Role.INPUT, DataType.F32, shape) for shape in ((2, 3), (3, 4), (2, 4)))
    )
    for key, value in changes:
        text = "\n".join(["[[kernel]]", *(f"{k} = {v}" for k, v in (KEYS | {key: value}).items())])
        try:
            (kernel,) = kernels_of(Pack("pack", (("pack.toml", text), ("mine.cl", SOURCE))))
            kernel.objection(matmul, tunables := kernel.default_tunables(matmul, facts()))
            assert isinstance(kernel.priority(matmul), int | float)
            launches = kernel.plan(matmul, facts(), tunables).launches
        except (InputError, ManifestError) as error:
            assert str(error).startswith("pack/pack.toml: ")
        else:
            is_empty = key == "global" and 0 in json.loads(value)  # As `false` is too.
            assert len(launches) == (0 if is_empty else 1)
            sizes = [size for launch in launches for size in (*launch.global_size, *launch.local_size)]
            assert all(type(size) is int and size > 0 for size in sizes)
