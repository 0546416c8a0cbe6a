"""Tests are found and listed without running any of their code."""

import ast
import hashlib
import itertools
import math

import pytest

from clfarm import Size, cases
from kernels.errors import InputError
from suites.catalog import parse_case
from suites.kernel_tests.files import read_file, read_folders
from suites.kernel_tests.sampling import sample
from suites.kernel_tests.starter import starter
from tests.support.kernel_tests import EXAMPLES, HEAD


def write(folder, name, text, **encoding):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, **encoding)
    return folder / name


def test_ids_hold_the_file_the_test_and_its_parameters(tmp_path):
    text = "exit()\ndef test_a(t, n=Size(2, 2), *, how=['a b/c,', (3, 4), None], eps=1, w=Tunable(1)): 0"
    ids = cases(write(tmp_path, "my tests.py", HEAD + text))
    assert ids == [f"python/my%20tests.py/test_a/n=2/how={how}" for how in ("a%20b%2Fc%2C", "3x4", "None")]
    assert [parse_case(each).id for each in ids] == ids


def test_the_sample_never_changes():
    rows = sample({"rows": Size(), "n": Size(step=4, also=[4096]), "dtype": ["f32", "f16"]})
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:12] == "a82d2c3214ee"


@pytest.mark.parametrize(
    "domains",
    [
        {"n": Size()},
        {"rows": Size(), "n": Size(step=4, also=[4096, 7]), "dtype": ["f32", "f16"]},
        {"m": Size(0, 50), "n": Size(least=100, step=32), "k": Size(step=256), "flag": [True, False]},
        {"a": Size(), "b": Size(), "c": Size(), "d": Size(), "e": Size(most=1_000_000)},
    ],
)
def test_a_sample_has_the_edges_of_each_domain_in_dozens_of_small_cases(domains):
    rows, sizes = sample(domains), {name: d for name, d in domains.items() if isinstance(d, Size)}
    assert 24 <= len(rows) <= 80
    assert len(set(map(repr, rows))) == len(rows)
    assert all(math.prod(int(row[name]) for name in sizes) <= 1 << 21 for row in rows)
    for name, domain in sizes.items():
        seen = {int(row[name]) for row in rows}
        assert all(size in domain for size in seen)
        assert seen >= {domain.first, domain.most or domain.first, *domain.also}
        assert domain.most or seen >= {size for size in (256 - domain.step, 256, 256 + domain.step) if size}
    if "dtype" in domains:
        assert {(row["n"], row["dtype"]) for row in rows} >= set(
            itertools.product(["4096", "7"], ["f32", "f16"])
        )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def test_a(t:", "test_a.py:3: SyntaxError"),
        ("N = 3\ndef test_a(t, n=Size(most=N)): 0", "test_a.py:4: n: `N` is no literal"),
        ("def test_a(t, n): 0", "n needs a default"),
        ("def test_a(n=Size()): 0", "test_a must take `t` first"),
        ("def test_a(t, n=Size(5, 7, 4)): 0", "n: no multiple of 4 lies between 5 and 7"),
        ("def test_a(t, n=Size(step=0)): 0", "a step of at least 1"),
        ("def test_a(t, n=Size(largest=3)): 0", "unexpected keyword argument 'largest'"),
        ("def test_a(t, n=[]): 0", "a choice needs one or more values"),
        ("def test_a(t, n=Tunable()): 0", "a Tunable takes one or more"),
        ("def test_a(t): 0\ndef test_a(t): 0", "test_a is defined twice"),
        ("class TestA:\n  def test_a(self, t): 0", "a plain function at the top level"),
        ("def check(t): 0", "it has no test"),
    ],
)
def test_a_file_whose_tests_cannot_be_listed_is_refused_with_the_line(tmp_path, text, words):
    with pytest.raises(InputError) as error:
        cases(write(tmp_path, "test_a.py", HEAD + text))
    assert words in str(error.value)


def test_a_folder_gives_the_test_files_that_import_clfarm(tmp_path):
    test = "def test_a(t): 0\n"
    write(tmp_path, "test_saved.py", "# café\r\nimport os, clfarm\r\n" + test, encoding="utf-16", newline="")
    for name in ("x/test_same.py", "y/test_same.py", "helper.py", ".hidden/test_b.py", "env/lib/test_c.py"):
        write(tmp_path, name, HEAD + test)
    for name in ("test_pytest.py", "env/pyvenv.cfg", "common.h", "Makefile"):
        write(tmp_path, name, test)
    (tmp_path / "env/pyvenv.cfg").write_text("")
    files = ["test_saved.py", "x.test_same.py", "y.test_same.py"]
    assert cases(tmp_path) == [f"python/{file}/test_a" for file in files]
    with pytest.raises(InputError, match="would give the same ids"):
        cases(tmp_path / "x", tmp_path / "y")


def test_specs_and_other_files_do_not_travel(tmp_path):
    for name in ("helper.py", "k.cl", "sub/k.h", "a.mod.py", "worker.toml", "notes.txt"):
        write(tmp_path, name, "")
    (folder,) = read_folders(read_file(write(tmp_path, "test_a.py", "def test_a(t): 0")).files)
    assert [name for name, _ in folder.pack.files] == ["helper.py", "k.cl", "sub/k.h", "test_a.py"]


def test_a_named_case_must_lie_in_the_domains():
    file, rope = (
        EXAMPLES / "test_language_model.py",
        "python/test_language_model.py/test_rope/tokens=11/heads=7",
    )
    assert cases(file, case=f"{rope}/depth=22") == [f"{rope}/depth=22"]
    for wrong, words in {
        f"{rope}/depth=21": "depth=21 is outside its domain",
        rope: "are tokens, heads, depth",
    }.items():
        with pytest.raises(InputError, match=words):
            cases(file, case=wrong)


def test_a_starter_has_each_kernels_arguments():
    text = starter(
        """
        // __kernel void commented(int n) {}
        #if FAST
        __kernel __attribute__((reqd_work_group_size(64, 1, 1)))
        #endif
        void first(const __global half* restrict in, /* bytes */ ulong offset, __global unsigned int out[],
                   __local float *partial, const int n, float4 lambda) { }
        SUBGROUPS_16 kernel void second(read_only image2d_t t, sampler_t s, write_only image1d_buffer_t y) { }
        """,
        "../k.cl",
    )
    first, second = (ast.unparse(node) for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    assert first.splitlines() == [
        "def test_first(t, n=Size()):",
        "    in_ = t.input(..., dtype='f16')",
        "    out = t.output(..., dtype='u32')",
        "    kernel = t.kernel('../k.cl:first')",
        "    kernel((..., ..., ...), (64, 1, 1), in_, ..., out, t.local(...), n, ...)",
        "    t.expect(out, ...)",
    ]
    assert "t_ = t.input(..., ..., 4, image='rgba')" in second
    assert "kernel((...,), None, t_, t.sampler(), y)" in second
