"""The batch grammar against a model of it, and ids against their parser."""

import itertools
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from kernels.errors import InputError
from suites import catalog
from suites.benchdnn.reader import read_file
from suites.model.case import Sized
from suites.model.ordinals import with_ordinal
from suites.model.source import Reading
from tests.support.harness import cases_of

LISTS = {"dt": ("f32", "f16", "bf16"), "stag": ("any", "ab", "ba"), "wtag": ("any", "ab", "ba")}
sizes = st.integers(1, 999)
options = st.sampled_from(list(LISTS)).flatmap(
    lambda name: st.tuples(st.just(name), st.lists(st.sampled_from(LISTS[name]), max_size=3))
)
descriptors = st.builds("{0}x{1}:{1}x{2}".format, sizes, sizes, sizes)
gaps = st.sampled_from([" ", "\n", "\r\n", "\t", "  # 1x1:1x1 --dt=f16\n", "\u00a0"])


def modelled(items):
    state = {}
    for item in items:
        if item == "--reset":
            state = {}
        elif isinstance(item, tuple):
            state[item[0]] = item[1]
        else:
            lists = (state.get(name) or values[:1] for name, values in LISTS.items())
            yield from ((*values, item) for values in itertools.product(*lists))


@given(st.lists(st.tuples(options | descriptors | st.just("--reset"), gaps), max_size=12), st.data())
def test_a_batch_means_the_same_however_it_is_laid_out_or_included(tmp_path_factory, pairs, data):
    words = [
        (f"--{item[0]}={','.join(item[1])}" if isinstance(item, tuple) else item) + gap for item, gap in pairs
    ]
    first, last = sorted(data.draw(st.integers(0, len(words))) for _ in "ab")
    folder = tmp_path_factory.mktemp("batch")
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    (folder / "inner").write_bytes("".join(words[first:last]).encode(encoding))
    (folder / "outer").write_bytes(
        "".join([*words[:first], "--batch=inner\n", *words[last:]]).encode(encoding)
    )

    source = read_file(folder / "outer", Reading(driver="matmul"))
    found = [(*(entry.case.settings[name] for name in LISTS), entry.case.descriptor) for entry in source]
    assert (found, source.count) == (expected := list(modelled(item for item, _ in pairs)), len(expected))


def flags(**lists):
    some = (
        st.sampled_from(["", *(f"--{name.replace('_', '-')}={v} " for v in values.split())])
        for name, values in lists.items()
    )
    return st.tuples(*some).map("".join)


def keyed(*keys):
    return st.tuples(*(st.integers(1, 40).map(f"{key}{{}}".format) for key in keys)).map("".join)


shapes = st.lists(st.integers(1, 40).map(str), min_size=2, max_size=4).map("x".join)
POST_OPS = "sum:0.5+relu:0.25 add:f32:per_oc linear:2:-1e-3+mul:s8"
COMMANDS = {
    "matmul": (
        flags(
            dt="u8:s8:f32 bf16",
            wtag="ba AB16b4a",
            attr_post_ops=POST_OPS,
            attr_scales="wei:per_oc+src:common:0.5",
        ),
        descriptors,
    ),
    "conv": (
        flags(dir="BWD_W FWD_I", dt="f16", stag="axb aBx16b", attr_post_ops=POST_OPS),
        keyed("mb", "ic", "oc", "ih", "kh", "sh"),
    ),
    "ip": (flags(dir="BWD_D", bia_dt="f32", mb="3"), keyed("ic", "ih", "oc")),
    "pool": (flags(alg="avg_np pooling_max", tag="axb"), keyed("ic", "iw", "kw", "pw")),
    "bnorm": (flags(flags="CH GR", inplace="true"), keyed("mb", "ic", "ih")),
    "rnn": (flags(alg="LBR_GRU VANILLA_LSTM", direction="sum", prop="BWD_DW"), keyed("l", "t", "sic")),
    "lnorm": (flags(flags="CH M", dt="bf16:f32"), shapes),
    "eltwise": (flags(alg="clip gelu_erf", alpha="-2 0.125", beta="1e3"), shapes),
    "softmax": (flags(alg="LOGSOFTMAX", axis="0"), shapes),
    "reorder": (flags(sdt="s8", dtag="axb"), shapes),
    "sum": (flags(sdt="f32:s8", scales="0.25"), shapes),
    "binary": (flags(alg="ge div", ddt="u8"), shapes.map("{0}:{0}".format)),
    "concat": (flags(axis="0"), shapes.map("{0}:{0}".format)),
    "reduction": (flags(alg="norm_lp_sum", p="2"), shapes.map(lambda s: f"{s}:{re.sub('^[0-9]+', '1', s)}")),
}
commands = st.sampled_from(list(COMMANDS)).flatmap(
    lambda name: st.builds(
        f"--{name} {{}}{{}}{{}}".format,
        *COMMANDS[name],
        st.sampled_from(["", "_nplain", "_na/b,c%20#2*3", "_nß:1"]),
    )
)


@given(st.lists(commands, min_size=8, max_size=8))
def test_a_case_is_printed_and_parsed_into_itself(lines):
    cases = []
    for line in lines:
        with suppress(InputError):  # Such as a kernel that is larger than its image.
            cases += cases_of(line, "current")
    for case in cases:
        assert not re.search(r"[,\s#]", case.id)
        parsed = catalog.parse_case(with_ordinal(case.id, 2))
        assert (parsed.id, parsed.text) == (case.id, case.text)
        assert [each.id for each in cases_of(case.text, "current")] == [case.id]
        assert catalog.parse_case(case.resized(case.sizes()).id).sizes() == case.sizes()


def test_every_built_in_case_is_parsed_into_itself():
    for sources in catalog.BUILT_IN.values():
        for entry in itertools.chain.from_iterable(sources()):
            parsed = catalog.parse_case(entry.case.id, entry.data)
            assert (parsed.id, parsed.suite) == (entry.case.id, entry.case.suite)
            if isinstance(parsed, Sized):
                assert parsed.sizes() == entry.case.sizes()
