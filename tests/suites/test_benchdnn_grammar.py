import re
from pathlib import Path

import pytest

from kernels.errors import InputError, Invalid, Unimplemented
from kernels.textfile import read_text
from suites.catalog import open_source, parse_case
from suites.model.source import Reading
from tests.support.harness import cases_of

CLEAN = "# Caf\u00e9 sizes\n--alg=VANILLA_LSTM --allow-unimpl=false\nl1t2mb3sic4 # one\nl1t1mb1sic2\n"


def ids(path, **reading):
    return [entry.case.id for source in open_source(str(path), Reading(**reading)) for entry in source]


def write(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return folder / next(iter(files))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("latin-1"),
        CLEAN.rstrip().encode(),
        CLEAN.replace(" ", "\u00a0").encode(),
        CLEAN.replace(" ", "\u00a0").encode("latin-1"),
        CLEAN.replace(" ", "\t").encode(),
    ],
)
def test_a_batch_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    (saved := tmp_path / "my batch").write_bytes(content)
    assert ids(saved) == ids(write(tmp_path, clean=CLEAN))
    assert len(ids(saved)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sic1\n--batch=shape", r"top:2: cannot find the included batch shape .*did you mean shapes\?"),
        ("sic1\n\n--batch=top", r"top:3: the batch includes itself: top -> top"),
        ("--batch=loop", r"loop:1: the batch includes itself: top -> loop -> top"),
        ("--directon=sum sic1", r"top:1: unknown option --directon .*did you mean --direction\?"),
        ("--alg=LSTM sic1", r"top:1: bad value 'LSTM' for --alg: it takes VANILLA_RNN, VANILLA_LSTM"),
        ("sic1\nl1t1mb2sic", r"top:2: bad descriptor 'l1t1mb2sic'"),
        ("sic1\nl1t1mb2", r"top:2: bad descriptor 'l1t1mb2': it needs sic"),
        ("sic1 \u2013-mb=2", r"top:1: .*typographic dash"),
        ("sic1\n\x00\x01", r"top:2: this is a binary file"),
        ("--mb 2 sic1", r"top:1: --mb needs a value"),
        ("--cfg=u8u8u8u8 --allow-unimpl=true sic1", r"top:1: .*needs --alg=VANILLA_LSTM"),
        (
            " ".join(f"--{o}={','.join(map(str, range(1, 301)))}" for o in ("l", "t", "mb")) + "\nsic1",
            "top:2: .*limit",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ids(write(tmp_path, top=text, shapes="sic2", loop="--batch=top sic1"))


def test_includes_that_double_at_each_level_are_refused_before_they_are_pasted(tmp_path):
    files = {f"f{i}": f"--batch=f{i + 1} --batch=f{i + 1}" for i in range(40)}
    with pytest.raises(InputError, match="expands past the limit"):
        ids(write(tmp_path, **files, f40="sic1"))


def test_five_million_cases_are_within_the_limit(tmp_path):
    lists = " ".join(f"--{name}={','.join(map(str, range(1, 181)))}" for name in ("l", "t", "mb"))
    [source] = open_source(str(write(tmp_path, top=f"{lists} sic1")), Reading())
    assert source.count == 180**3


def test_an_option_after_its_cases_gets_a_warning(tmp_path, caplog):
    assert len(ids(write(tmp_path, top="sic4\n--alg=VANILLA_LSTM"))) == 1
    assert re.search("top:2: --alg=VANILLA_LSTM applies to no case", caplog.messages[0])


def test_an_include_has_no_scope_and_reset_restores_defaults(tmp_path):
    found = ids(write(tmp_path, top="--batch=sets sic1 --reset sic2", sets="--direction=sum --mb=7"))
    assert ["/sum/" in found[0], "mb7" in found[0], "/left2right/" in found[1], "mb2" in found[1]] == [
        True
    ] * 4


def test_a_folder_gives_the_batches_that_no_other_includes(tmp_path):
    write(tmp_path, top="--mb=3 --batch=shapes", shapes="sic1 sic2", other="sic3")
    assert [case_id.rpartition("/")[2] for case_id in ids(tmp_path)] == [
        "l1t1mb2sic3",
        "l1t1mb3sic1",
        "l1t1mb3sic2",
    ]


def test_lists_multiply_only_in_the_current_dialect():
    assert len(cases_of("--rnn --direction=sum,concat --mb=1,2,3 sic1")) == 6
    with pytest.raises(InputError, match="the legacy dialect has no lists"):
        cases_of("--rnn --direction=sum,concat sic1", "legacy")


@pytest.mark.parametrize("text", ["--mb=1,\\\n  2 sic1", "--mb=1, \\ # why\n  2 sic1", "--mb=1\n\\\n,2 sic1"])
def test_a_backslash_continues_a_token(tmp_path, text):
    assert ids(write(tmp_path, top=text)) == ids(write(tmp_path, top="--mb=1,2 sic1"))


def test_match_is_a_basic_regular_expression_over_the_whole_case(tmp_path):
    batch = write(tmp_path, matmul='--match=dt=f16.*a+\\(b\\) --dt=f16,f32,f16 2x3:3x4n"a+b" 2x3:3x5n"aab"')
    assert ids(batch) == ["benchdnn/current/matmul/f16/2x3:3x4/name=a+b"]


@pytest.mark.parametrize("name", ["", 'n"plain"', "n'a,b/c d#2$(x)é'"])
def test_an_id_is_one_shell_safe_word_that_parses_back(name):
    [case] = cases_of(
        f"--rnn --alg=VANILLA_LSTM --cfg=u8u8u8u8 --scaling=common --attr=irmode=down sic3{name}"
    )
    assert re.fullmatch(r"[\w/=%:.+~-]+", case.id, re.ASCII)
    assert parse_case(case.id) == parse_case(f"{case.id}#2") == case


def test_ids_are_stable():
    command = "--rnn --alg=VANILLA_LSTM --cfg=f32u8f32u8 --scaling=per_oc --attr=irmode=down l2sic4"
    stable = (
        "benchdnn/legacy/rnn/VANILLA_LSTM/FWD_D/left2right/f32u8f32u8/scaling=per_oc/irmode=down/l2t1mb2sic4"
    )
    assert [case.id for case in cases_of(f"0:PASSED __REPRO: {command}")] == [stable]


@pytest.mark.parametrize(
    ("command", "error"),
    [("l2sic4slc5", Invalid), ("t2sic4dic5dlc5", Invalid), ("--attr=post_ops=relu sic4", Unimplemented)],
)
def test_what_cannot_run_says_so(command, error):
    with pytest.raises(error):
        cases_of(f"--rnn {command}", "legacy")[0].operation()


def test_the_real_small_batch_has_166_cases(corpus):
    found = ids(corpus / "benchdnn/legacy/rnn/test_rnn_small")
    assert len(set(found)) == len(found) == 166
    assert all(parse_case(case_id).id == case_id for case_id in found)


@pytest.mark.parametrize("name", ["batch", "big.mod.py"])
def test_a_huge_file_is_refused(tmp_path, name):
    with (path := tmp_path / name).open("wb") as file:
        file.truncate(200 << 20)
    with pytest.raises(InputError, match=f"{name}: it is larger than the limit of 32 MB"):
        ids(path)


def test_any_text_file_has_a_limit_even_if_it_has_no_size():
    with pytest.raises(InputError, match="larger than the limit of 128 MB"):
        read_text(Path("/dev/zero"))


def test_a_line_may_be_long_but_not_a_word(tmp_path):
    assert len(ids(write(tmp_path, top="--mb=3 " * 20_000 + "sic1"))) == 1
    with pytest.raises(InputError, match=r"top:2: .* longer than the limit of 100,000 characters"):
        ids(write(tmp_path, top="sic1\n" + "1x" * 60_000))
