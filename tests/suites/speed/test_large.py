"""Problems that run in parts, and the `large` suite. The limits are lowered here, to need little memory."""

import pytest
from msgspec.structs import replace

from kernels.descriptors.registry import FAMILIES
from kernels.errors import Invalid, Unsupported
from kernels.planning import parts
from kernels.planning.plan import View
from suites.catalog import open_source, parse_case
from suites.model.case import Outcome
from suites.model.source import Reading
from tests.support.harness import cases_of
from tests.support.packs import SOURCE, STORE, read_context, write_pack

CASES = [entry.case for source in open_source("large", Reading()) for entry in source]
REPEATED = "large/x40/benchdnn/current/matmul/f32/61x31:31x29"


def largest(case):
    return max(case.operations()[0].tensors.values(), key=lambda tensor: tensor.nbytes)


def in_parts(monkeypatch, case, count=3):
    """So many parts, and a shorter one."""
    places = max(tensor.places for tensor in case.operations()[0].tensors.values())
    monkeypatch.setattr(parts, "INT_LIMIT", places)
    monkeypatch.setattr(parts, "_PART_ELEMENTS", int(places / (count + 0.5)))


def test_each_family_has_a_tensor_beyond_an_int_and_beyond_4_gb():
    beyond = [case for case in CASES if largest(case).places > 2**31 and largest(case).nbytes > 2**32]
    families = {type(case.operations()[0]).__module__.rpartition(".")[2] for case in beyond}
    assert families == set(FAMILIES) - {"grouped_matmul"}  # Its rows are no batch of like problems.
    assert all(parts.Parts.of(case.operations()[0], 4096) for case in CASES)


@pytest.mark.parametrize(
    "case", [case for case in CASES if largest(case).places > 2**31], ids=lambda c: c.suite
)
def test_a_few_repeats_pass_in_parts(harness, monkeypatch, case):
    in_parts(monkeypatch, case := case.resized({"repeats": 3}), 2)
    [pick, *_] = harness.context.select(case.operations()[0], harness.device.facts)
    assert any(view.offset for view in pick.plan.views.values())
    assert case.run(harness).outcome is Outcome.PASS


@pytest.mark.parametrize(
    "command",
    [
        "--matmul --dt=u8:s8:f32 --attr-post-ops=sum+add:f32:per_oc 500x8x16:1x16x32 3000x16:16x3000",
        "--conv --dir=FWD_B,BWD_D --stag=axb --dtag=aBx16b mb200ic16ih4oc200kh1",
        "--bnorm --dir=FWD_I --flags=GCH --inplace=true mb200ic8ih4",
        "--lnorm --dir=BWD_D 2000x32",
    ],
)
def test_any_case_with_a_batch_runs_in_parts(harness, monkeypatch, command):
    for case in cases_of(command):
        in_parts(monkeypatch, case)
        assert case.run(harness).outcome is Outcome.PASS


@pytest.mark.parametrize(
    "command",
    [
        "--softmax --axis=0 200x32",
        "--eltwise --tag=ba 200x32",
        "--reduction --alg=sum 200x32:1x32",
        "--bnorm --dir=FWD_D,BWD_D mb200ic8ih4",
        "--lnorm --dir=BWD_DW --flags=C 200x32",
        "--conv --dir=BWD_W mb200ic8ih4oc8kh1",
        "--matmul --attr-post-ops=add:f32:3 200x32:32x32",
    ],
)
def test_one_without_is_unsupported_and_cannot_be_repeated(harness, monkeypatch, command):
    for case in cases_of(command):
        in_parts(monkeypatch, case)
        with pytest.raises(Unsupported, match="has a 32-bit index, which does not reach"):
            case.run(harness)
        with pytest.raises(Invalid, match="no batch"):
            parse_case(f"large/x2/{case.id}").operations()


def test_a_part_that_reads_the_first_ones_inputs_fails(harness, monkeypatch):
    in_parts(monkeypatch, case := parse_case(REPEATED))
    monkeypatch.setattr(parts, "View", lambda name, offset, size: View(name, offset * (name != "src"), size))
    assert "rows of the batch from" in case.run(harness).message


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (("", ""), ""),
        (("int M,", "long M,"), ""),
        ((STORE, "dst[m * N + n] = as_float(as_uint(sum) ^ (m > 1000));"), ""),
        (("src[m * K + k]", "src[(ushort)(m * K + k)]"), "in the 61 rows of the batch from 2074 on: dst: "),
        ((STORE, "dst[(ushort)(m * N + n)] = sum;"), "in the 61 rows of the batch from 0 on: dst: "),
        (
            (STORE, f"if (m != 2439 || n != 28) {STORE}"),
            "from 2379 on: dst: 1 of 1769 elements never written",
        ),
    ],
)
def test_every_element_of_every_repeat_is_checked(harness, tmp_path, change, said):
    assert change[0] in SOURCE
    context = replace(read_context([write_pack(tmp_path / "pack", change)], "mine"), data="usual")
    finding = parse_case(REPEATED).run(harness.with_context(context))
    assert finding.outcome is (Outcome.FAIL if said else Outcome.PASS)
    assert said in finding.message
