"""The contract that every operation of the registry keeps, on all of the built-in suites' problems."""

import json
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import import_module

import pytest
from msgspec.structs import replace

from farm.analysis.explanation import explain
from farm.analysis.operations import describe
from kernels.descriptors.registry import FAMILIES, operations
from kernels.descriptors.tensor import Role
from kernels.errors import Unimplemented
from kernels.packs.names import Values, buffer_names, number_names
from kernels.selection.library import built_in
from kernels.selection.selector import select
from kernels.selection.tunings import problem_of
from suites.catalog import BUILT_IN, open_source, parse_case
from suites.model.case import Lowered, Outcome, Sized
from suites.model.context import Context, Mode
from suites.model.source import Reading
from suites.references import references
from suites.tuning.request import Contender, Measurement
from tests.support.harness import cases_of
from tests.support.packs import read_context
from tests.support.records import facts, unit

DEVICE = facts(capabilities=frozenset({"fp64"}))
each_operation = pytest.mark.parametrize("name", operations())
described = cache(describe)


@cache
def problems():
    found = defaultdict(dict)
    cases = [entry.case for suite in BUILT_IN.values() for source in suite() for entry in source]
    for case in (*cases, *(parse_case(described(name).example) for name in operations())):
        with suppress(Unimplemented):
            for number, operation in enumerate(case.operations() if isinstance(case, Lowered) else ()):
                found[operation.name][case.id, number] = operation
    return found


def test_each_operation_has_one_definition_and_one_reference():
    defined = [
        kind for family in FAMILIES for kind in import_module(f"kernels.descriptors.{family}").OPERATIONS
    ]
    referenced = [
        kind for family in FAMILIES for kind in import_module(f"suites.references.{family}").REFERENCES
    ]
    assert (
        sorted(kind.name for kind in defined)
        == sorted(kind.name for kind in referenced)
        == list(operations())
    )
    assert set(references()) == set(defined) == {kernel.operation for kernel in built_in()}


def test_no_two_kernels_share_a_name():
    assert len({kernel.name for kernel in built_in()}) == len(built_in())


@each_operation
def test_the_schema_has_all_that_a_problem_uses(name):
    kind = operations()[name]
    schema, names = kind.schema.flat, [*number_names(kind), *buffer_names(kind)]
    assert "__doc__" in vars(kind) and kind.__doc__
    assert len(set(names)) == len(names)
    assert problems()[name]
    for case_id, operation in problems()[name].items():
        assert operation.features <= schema.features.keys(), case_id
        assert operation.layouts() <= set(schema.layouts), case_id
        assert operation.sizes().keys() <= schema.sizes.keys(), case_id
        assert any(tensor.role is not Role.INPUT for tensor in operation.tensors.values()), case_id
        if "post-op:dw" not in operation.features:
            assert operation.tensors.keys() <= schema.tensors.keys(), case_id


@each_operation
def test_every_name_of_a_manifest_has_a_value(name):
    values = Values(next(iter(problems()[name].values())), {})
    assert all(isinstance(value, int | float | str) for value in values.values())
    assert list(values) and set(values) == set(number_names(operations()[name]))
    assert all(values.table(table) for table in operations()[name].schema.flat.tables)


@each_operation
def test_problems_with_one_tuning_key_have_one_plan(name):
    plans = {}
    for case_id, operation in problems()[name].items():
        plan = select(operation, DEVICE, built_in())[0].plan
        first_id, first = plans.setdefault(problem_of(operation), (case_id, plan))
        assert (plan.launches, plan.tables) == (first.launches, first.tables), (first_id, case_id)


@pytest.mark.parametrize(
    "command",
    [
        "--matmul --attr-post-ops=relu+tanh,tanh+relu,relu:0.5+tanh 8x8:8x8",
        "--conv ic4ih8oc4oh8kh3ph1 ic4ih8oc4oh8kh3ph0 ic4ih8oc4oh8kh3ph2dh1",
        "--pool --alg=max,avg_p,avg_np ic4ih8kh2",
        "--softmax --axis=0,1 8x8",
        "--reduction 4x4x4:1x4x4 4x4x4:4x1x4",
        "--eltwise --alg=linear --alpha=1,2 --tag=abx,aBx4b 4x4x4",
        "--rnn --alg=VANILLA_RNN --activation=RELU,TANH --direction=left2right,right2left l1t2mb2sic4",
    ],
)
def test_what_changes_a_kernels_work_changes_the_tuning_key(command):
    cases = cases_of(command, "current")
    assert len({problem_of(case.operation()) for case in cases}) == len(cases) > 1


@each_operation
def test_the_starter_pack_is_picked_and_its_empty_kernel_fails(harness, tmp_path, name):
    description = described(name)
    (tmp_path / "kernels.toml").write_text(description.manifest)
    (tmp_path / f"my_{name}.cl").write_text(description.source)
    finding = parse_case(description.example).run(harness.with_context(read_context([tmp_path], None)))
    assert (finding.outcome, finding.kernel) == (Outcome.FAIL, f"my_{name}")


@each_operation
def test_its_example_is_timed_explained_and_tuned(harness, name):
    case = parse_case(described(name).example)
    [operation] = case.operations()
    [explanation] = explain(operation, [replace(unit(), facts=harness.device.facts)], Context())
    pick = select(operation, harness.device.facts, built_in())[0]
    assert [ranking.kernel for ranking in explanation.rankings if ranking.picked] == [pick.kernel.name]
    measurement = Measurement(case.id, None, 0, (Contender(pick.variant, pick.source),))
    trial = parse_case(measurement.id, measurement.encoded())
    for finding in (case.run(harness.with_context(Context(mode=Mode.PERF))), trial.run(harness)):
        assert (finding.outcome, finding.message) == (Outcome.PASS, "")
        assert finding.timings[0].kernel.startswith(pick.kernel.name)


@each_operation
def test_its_example_can_be_shrunk(name):
    case = parse_case(described(name).example)
    assert isinstance(case, Sized)
    assert case.id == described(name).example
    assert parse_case(case.resized(case.sizes()).id).operations() == case.operations()


def test_three_sources_reach_one_convolution_and_one_matmul(corpus):
    def kernels_of(case):
        return {select(operation, DEVICE, built_in())[0].kernel.name for operation in case.operations()}

    def spec(name):
        return next(iter(open_source(str(next(corpus.rglob(f"{name}.mod.py"))), Reading())[0])).case

    convolutions = [
        spec("conv_float"),
        *cases_of("--conv ic2ih5oc2kh3"),
        parse_case(described("conv").example),
    ]
    assert [kernels_of(case) for case in convolutions] == [{"conv_general"}] * 3
    products = [
        spec("fully_connected_float"),
        *cases_of("--matmul 2x3:3x4"),
        parse_case("selector/matmul/f32/b1m2n3k4"),
    ]
    assert all("matmul_general" in kernels_of(case) for case in products)


def test_ops_lists_the_operations_and_describes_one(clfarm):
    listed = [json.loads(line) for line in clfarm("ops", "--json").stdout.splitlines()]
    assert [each["name"] for each in listed] == list(operations())
    assert all(name in clfarm("ops").stdout for name in ("conv", "lstm_gemm"))
    softmax = json.loads(clfarm("ops", "softmax", "--json").stdout)
    assert (
        {"src", "dst"} <= softmax["tensors"].keys()
        and "length" in softmax["sizes"]
        and "logarithm" in softmax["features"]
    )
    assert softmax["manifest"] in clfarm("ops", "softmax").stdout
    assert "did you mean softmax?" in clfarm("ops", "sofmax", status=2).stderr
