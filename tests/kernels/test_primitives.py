"""Every primitive passes on a real device, and fails when its kernel, or its plan, is wrong."""

from functools import partial
from unittest import mock

import pytest
from msgspec.structs import replace

from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import Rounding
from kernels.errors import Unsupported
from kernels.selection.selector import Candidate
from suites.benchdnn.reader import read_file
from suites.builtin import primitives
from suites.model.case import Outcome
from suites.model.diagnosis import Pattern
from suites.model.source import Reading
from tests.support.harness import cases_of


@pytest.mark.parametrize("batch", sorted(path.stem for path in primitives.FOLDER.glob("*.batch")))
def test_the_built_in_cases_pass(harness, batch):
    found = {}
    for entry in read_file(primitives.FOLDER / f"{batch}.batch", Reading()):
        try:
            found[entry.case.id] = entry.case.run(harness)
        except Unsupported:
            assert "f64" in entry.case.id and "fp64" not in harness.device.facts.capabilities
    assert found
    assert {case: one.message for case, one in found.items() if one.outcome is not Outcome.PASS} == {}


def test_f64_is_unsupported_on_a_device_without_it(harness):
    operation = cases_of("--eltwise --dt=f64 4")[0].operation()
    with pytest.raises(Unsupported, match="needs fp64"):
        harness.context.select(operation, replace(harness.device.facts, capabilities=frozenset()))


# The cases, what the source says, and what it says instead.
KERNEL_FAULTS = {
    "ties go away from zero": (
        [
            "--reorder --ddt=s8,u8,s32 8x9",
            "--pool --dt=s8 --alg=avg_p ic3ih6kh2",
            "--conv --dir=FWD_I --dt=u8:s8:s8 --attr-scales=dst:common:2 ic3ih6oc4kh3",
            "--binary --sdt=s8:s8 --ddt=s8 --alg=div 9x20:9x20",
        ],
        "floor(x) : rint(x)",
        "floor(x) : round(x)",
    ),
    "f8 is truncated": (
        ["--reorder --ddt=f8_e4m3,f8_e5m2 8x9", "--eltwise --dt=f8_e4m3 --alg=tanh 8x9"],
        "(bits + (1 << (lost - 1)) - 1 + (bits >> lost & 1))",
        "bits",
    ),
    "the last term is lost": (
        [
            "--matmul --dt=f32,bf16,s8:s8:s8 --attr-post-ops=linear:1:1 4x20000:20000x9 3x5:5x4",
            "--conv --dir=FWD_B,BWD_D,BWD_WB --dt=f32,bf16 ic2ih5oc3kh2 mb40ic1ih40oc3kh2",
        ],
        "k < min(first + BUNCH, depth)",
        "k < min(first + BUNCH, depth - 1)",
    ),
    "one term of a long sum is lost": (
        [
            "--reduction --alg=sum,mean --sdt=f32,bf16 3x100000:3x1",
            "--bnorm --dir=FWD_D,BWD_DW --flags=CH mb1ic2iw100000",
            "--lnorm 2x100000",
            "--softmax 3x300",
        ],
        "total += bunch;",
        "total += skipped == PIECE && !first && length > 299 && length != 391 ? bunch - in[start] : bunch;",
    ),
    "the last of equal maxima wins": (
        ["--pool --dir=BWD_D --dt=bf16 ic8ih12kh3"],
        "value > most",
        "value >= most",
    ),
    "f64 goes through f32": (
        ["--eltwise --dt=f64 --alg=relu,exp 40"],
        "value_of(function, x[i],",
        "value_of(function, (float)x[i],",
    ),
}


@pytest.mark.parametrize("fault", KERNEL_FAULTS)
def test_a_fault_in_a_kernel_fails_every_case(harness, fault):
    commands, right, wrong = KERNEL_FAULTS[fault]
    if "f64" in fault and "fp64" not in harness.device.facts.capabilities:
        pytest.skip("the device has no f64")
    cases = [case for command in commands for case in cases_of(command)]
    findings = harness.run_with_fault(cases, right, wrong)
    assert [
        case.text for case, one in zip(cases, findings, strict=True) if one.outcome is not Outcome.FAIL
    ] == []


def findings_when(harness, command, plan_of):
    """`plan_of(plan, operation)` stands in for each kernel's own `plan(operation)`."""

    def own_plan(candidate, operation):
        return candidate.kernel.plan(operation, harness.device.facts, candidate.tunables)

    with mock.patch.object(
        Candidate, "plan", property(lambda self: plan_of(partial(own_plan, self), self._operation))
    ):
        return [case.run(harness) for case in cases_of(command)]


def changed(field, **changes):
    return lambda op: replace(op, **{field: replace(getattr(op, field), **changes)})


def as_dense(field):
    def change(op):
        port = getattr(op, field)
        return replace(op, **{field: replace(port, tensor=replace(port.tensor, placement=None))})

    return change


def first_scale_only(op):
    scale = op.second.scale
    return changed("second", scale=Operand(scale.name, scale.tensor).reshaped(*[1] * len(scale.shape)))(op)


INT8 = "--dt=u8:s8:s8,s8:s8:s32,u8:s8:bf16"
CHAIN = "--attr-post-ops=add:s8:per_oc+sum:0.5+prelu:per_oc+mul:f32:per_tensor"
# The cases, and how the kernel misreads them.
MISREADINGS = {
    "src's zero point": (
        f"--conv {INT8} --attr-zero-points=src:common:1 ic3ih5oc4kh3",
        changed("first", zero=None),
    ),
    "wei's zero points": (
        f"--matmul {INT8} --attr-zero-points=wei:per_oc 5x300:300x9",
        changed("second", zero=None),
    ),
    "dst's zero point": (
        "--reorder --ddt=s8,u8 --attr-zero-points=dst:common:1 9",
        changed("result", zero=None),
    ),
    "dst's scale": (
        "--softmax --ddt=f32,u8 --attr-scales=dst:common:0.01 4x9",
        changed("result", scale=None),
    ),
    "scales by channel": (f"--ip {INT8} --attr-scales=wei:per_oc ic40oc9", first_scale_only),
    "scales in groups": (f"--matmul {INT8} --attr-scales=wei:1:f16:16x1 5x64:64x9", first_scale_only),
    "the bias": (f"--conv {INT8} ic3ih5oc4kh3 ic200iw4oc4kw3", lambda op: replace(op, bias=None)),
    **{
        f"post-op {n}": (
            f"--conv --dt=f32,bf16,u8:s8:s8,u8:s8:f32 {CHAIN} ic9ih5oc8kh3",
            lambda op, n=n: replace(op, post_ops=op.post_ops[:n] + op.post_ops[n + 1 :]),
        )
        for n in range(4)
    },
    "the post-ops' order": (
        "--pool --alg=avg_p --attr-post-ops=relu+add:f32:per_oc ic3ih6kh2",
        lambda op: replace(op, post_ops=op.post_ops[::-1]),
    ),
    "irmode": (
        "--conv --cfg=u8s8s8s32 --attr=irmode=down;oscale=common:0.3 ic3ih5oc4kh3",
        lambda op: replace(op, rounding=Rounding.NEAREST_EVEN),
    ),
    "src's layout": ("--reorder --stag=axb,aBx4b,aBx8b --sdt=f32,s8 2x8x3 2x9x3", as_dense("src")),
    "dst's layout": ("--reorder --dtag=axb,aBx4b --ddt=f32,u8 2x8x3 2x9x3", as_dense("result")),
    "eps": ("--bnorm --dir=FWD_D,BWD_D --dt=f32,bf16 ic4ih5", lambda op: replace(op, eps=1e-5)),
    "given statistics": ("--lnorm --dir=BWD_D --dt=f32,bf16 4x768", lambda op: replace(op, given=True)),
    "the ReLU's workspace": ("--bnorm --dir=BWD_D --flags=R ic4ih5", lambda op: replace(op, passed=None)),
    "a comparison's equality": (
        "--binary --alg=ge --sdt=f32:f32,s8:u8 9x8:9x8 9x8:1x8",
        lambda op: replace(op, operator=type(op.operator).GT),
    ),
    "signed bytes": (
        "--conv --dt=u8:s8:s8 ic64ih5oc4kh3",
        lambda op: changed("first", tensor=op.first.tensor.of_type(op.second.dtype))(op),
    ),
}


@pytest.mark.parametrize("fault", MISREADINGS)
def test_a_plan_that_misreads_the_case_fails_it(harness, fault):
    command, misread = MISREADINGS[fault]
    findings = findings_when(harness, command, lambda plan, op: plan(misread(op)))
    assert {each.outcome for each in findings} == {Outcome.FAIL}


def without(entry):
    def plan_of(own_plan, operation):
        plan = own_plan(operation)
        return replace(plan, launches=tuple(each for each in plan.launches if each.entry != entry))

    return plan_of


def test_the_padding_of_blocks_must_be_zeroed(harness):
    for finding in findings_when(harness, "--reorder --ddt=f32,s8 --dtag=aBx8b 2x5x3", without("clear")):
        assert finding.outcome is Outcome.FAIL
        assert "padding is not zero" in finding.message


def test_an_unwritten_result_fails_even_where_it_would_be_no_number(harness):
    command = "--eltwise --dt=f32,f16,f8_e5m2,f8_e4m3 --alg=abs --attr-post-ops=linear:-1:-1+log 40"
    assert {case.run(harness).outcome for case in cases_of(command)} == {Outcome.PASS}
    findings = findings_when(harness, command, without("store"))
    assert {each.diagnosis.pattern for each in findings} == {Pattern.NEVER_WRITTEN}


def test_wrong_bytes_that_equal_the_poison_by_chance_are_not_called_unwritten(harness):
    command = "--reorder --sdt=s8 --ddt=s8 --stag=axb 9x40x30"
    [finding] = findings_when(harness, command, lambda plan, op: plan(as_dense("src")(op)))
    assert finding.diagnosis.pattern is Pattern.EVERYWHERE


def test_a_result_that_tells_little_says_so(harness):
    [finding] = (case.run(harness) for case in cases_of("--softmax --alg=LOGSOFTMAX --ddt=u8 8x9"))
    assert finding.outcome is Outcome.PASS
    assert finding.notes == ("100% of dst is zero, saturated or no number",)
