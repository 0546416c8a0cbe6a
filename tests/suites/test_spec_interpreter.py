"""What a spec may compute, and what it may not."""

import pytest

from kernels.errors import InputError
from suites.nnapi.python.interpreter import Interpreter
from suites.nnapi.spec.expansion import read_spec

DOUBLED = "a = [0]\nfor _ in range(60): a = [a, a]\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("keep([x * y for x in range(3) for y in (1, -2) if x])", [1, -2, 2, -4]),
        ("def f(a, b=2, *c, **d): return a, b, c, d\nkeep(f(1, *[3, 4], z=5))", (1, 3, (4,), {"z": 5})),
        ("a = b = [1]\na += [2]\nb.extend(range(2))\na[0] -= 5\nkeep(b[::-1])", [1, 0, 2, -4]),
        ("n = 0\nwhile True:\n  n += 1\n  if n < 3: continue\n  break\nkeep(1 < n <= 3 and (0 or n))", 3),
        ("keep('{%d, %s}' % (2, 'x') + '{0}{k:.1f}'.format(3, k=0.25) + f'{7 // 2:02}')", "{2, x}30.203"),
        ("import collections\nP = collections.namedtuple('P', 'a b', defaults=[9])\nkeep(P(1).b)", 9),
        ("import itertools as it\nkeep([a + b for a, b in it.product([1, 2], repeat=2)])", [2, 3, 3, 4]),
        (
            "keep(np.pad(np.array([[1, 2]]) * 2, [[0, 1], [1, 0]], 'constant').flatten().tolist())",
            [0, 2, 4, 0, 0, 0],
        ),
        ("from math import sqrt\nkeep(sorted(map(sqrt, [9, 4]), key=lambda v: -v))", [3.0, 2.0]),
        (
            "import copy\na = {1: [2]}\nb = copy.deepcopy(a)\nb[1].append(3)\nkeep({**a, 2: b[1]})",
            {1: [2], 2: [2, 3]},
        ),
    ],
)
def test_python_means_what_it_does_elsewhere(text, value):
    kept = []
    Interpreter("spec").run(text, {"keep": kept.append})
    assert kept == [value]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import os", "cannot import os"),
        ("from subprocess import run", "cannot import subprocess"),
        ("open('file', 'w')", "open is not defined"),
        ("__import__('os')", "__import__ is not defined"),
        ("eval('1')", "eval is not defined"),
        ("import sys; sys.modules", "sys.modules is not available"),
        ("().__class__", "__class__ of this tuple is not available"),
        ("Model.__globals__", "__globals__"),
        ("(lambda: 0).__closure__", "__closure__"),
        ("Model().graph", "graph of this Model is not available"),
        ("Model().Missing", "Missing of this Model is not available"),
        ("'{0.__class__}'.format(1)", "format field"),
        ("np.load('file')", "numpy.load is not available"),
        ("np.array([1]).tofile('file')", "tofile is not available"),
        ("np.array([Model()])", "only numbers"),
        ("math.pi = 3", "attributes of Configuration alone"),
        ("class A: pass", "`class` is not available"),
        ("while True: pass", "steps"),
        ("for _ in range(10**30): pass", "steps"),
        ("f = lambda: f(); f()", "calls nest"),
        ("[0] * 10**10", "elements"),
        ("'x' * 10**10", "elements"),
        ("list(range(10**10))", "steps"),
        ("9 ** 9 ** 9", "bits"),
        ("1 << 10**10", "bits"),
        ("'%999999999d' % 1", "at most 99 wide"),
        ("f'{1:999999999}'", "at most 99 wide"),
        ("import itertools; itertools.product(range(99), repeat=9)", "elements"),
        ("np.zeros([10**6, 10**6])", "elements"),
        ("np.zeros([10**5, 1]) + np.zeros(10**5)", "elements"),
        ("np.pad([1], 10**10)", "elements"),
        ("1" + "+1" * 100_000, "nests too deeply"),
        *((DOUBLED + use, "steps") for use in ("str(a)", "a == a[:]", "'%s' % a", "np.array(a)")),
        (
            "Model()\ne = Example({})\nfor _ in range(30): e.AddRelaxed()",
            "tests",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_spec_that_reaches_out_loops_or_balloons_is_refused_with_its_line(
    tmp_path, monkeypatch, text, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("suites.nnapi.python.budget.MOST_STEPS", 400_000)  # The real limit takes seconds.
    (tmp_path / "bad.mod.py").write_text(f"\n{text}")
    with pytest.raises(InputError, match=rf"bad\.mod\.py:[1-5]: .*{message}"):
        read_spec(tmp_path / "bad.mod.py")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.mod.py"]
