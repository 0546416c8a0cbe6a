"""Specs through the real command."""

import json
import shlex
from collections import Counter

import pytest

from tests.support.command import read_json

SPEC = """\
x, y = Input("x", "TENSOR_FLOAT32", "{2}"), Output("y", "TENSOR_FLOAT32", "{2}")
Model().Operation("NEG", x).To(y)
Example({x: [1, -2], y: %s}).AddVariations("float16")
"""
# The tests of the corpus that contradict themselves. docs/reference/nnapi.md says how.
FAULTS_OF_THE_SPECS = {
    "l2_normalization_quant8_nnfw",
    *(
        f"split_v_ex_4D_{kind}_nnfw"
        for kind in ("float_1", "float_2", "float_3", "int32_1", "int32_2", "int32_4")
    ),
}


def test_an_unreadable_spec_is_one_error_and_the_others_still_run(clfarm):
    clfarm.write("specs/good.mod.py", SPEC % "[-1, 2]")
    clfarm.write("specs/sub/bad.mod.py", "\nimport os\n")
    listed = clfarm("list", "specs", status=2)
    assert "nnapi/GeneratedTests.good_float16" in listed.stdout.split()
    assert "bad.mod.py:2: a spec cannot import os" in listed.stderr
    results = clfarm.results("specs", status=1)
    assert [result["outcome"] for result in results] == ["pass", "pass", "error"]
    assert "bad.mod.py:2" in results[2]["message"]
    assert "bad.mod.py:2" in clfarm("run", "specs/sub/bad.mod.py", status=2).stderr


@pytest.mark.long
def test_an_id_is_looked_up_in_the_sources_and_else_in_history(clfarm):
    spec, case = clfarm.write("neg.mod.py", SPEC % "[-1, 3]"), "nnapi/GeneratedTests.neg_float16"
    assert "neither in the sources nor in history" in clfarm("run", "--case", case, status=2).stderr
    summary = clfarm("run", spec, "--case", case, "--json", "first.json", status=1).stdout
    [first] = read_json(clfarm.folder / "first.json")
    spec.unlink()
    [again] = clfarm.results(*shlex.split(summary.splitlines()[-1])[2:], status=1)
    assert (again["case"], again["message"]) == (case, first["message"])
    assert json.loads(clfarm("explain", case, "--json").stdout.splitlines()[0])["kernel"] == "eltwise_general"


def test_a_graph_is_timed_as_one(clfarm):
    [result] = clfarm.results("smoke", "--match", "classifier$", "--mode", "perf")
    assert result["kernel"].startswith("conv_general+pool_general+")
    assert [timing["median_us"] for timing in result["timings"]] == [result["time_us"]]


def test_the_corpus_has_upstreams_names_and_passes(clfarm, corpus):
    results = clfarm.results(corpus / "nnapi/specs")
    names = [line.split("\t")[1] for line in (corpus / "nnapi/tests.tsv").read_text().splitlines()[1:]]
    assert sorted(result["case"] for result in results) == sorted(f"nnapi/{name}" for name in names)
    assert Counter(result["outcome"] for result in results) == {"pass": 2484, "invalid": 7}
    assert {
        result["case"].partition(".")[2] for result in results if result["outcome"] == "invalid"
    } == FAULTS_OF_THE_SPECS
    assert not [result["case"] for result in results if any("misses" in note for note in result["notes"])]
