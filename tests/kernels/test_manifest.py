import pytest

from kernels.errors import InputError, ManifestError
from kernels.packs.folder import read_pack
from kernels.packs.formula import Formula
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts


def kernel_of(folder):
    return read_context([folder], None).kernels()[-1]


def launch(folder, command="7x33:33x5"):
    kernel, operation = kernel_of(folder), cases_of(f"--matmul {command}")[0].operation()
    return kernel.plan(operation, facts(), kernel.default_tunables(operation, facts())).launches[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"entry": None}, "entry: this key is missing"),
        ({"prority": "1"}, r"unknown key 'prority'; did you mean priority\?"),
        ({"op": '"gemm"'}, "op: unknown operation 'gemm'"),
        ({"source": '"mien.cl"'}, r"source: unknown file 'mien.cl'; did you mean mine.cl\?"),
        ({"source": '"../mine.cl"'}, "source: .*outside the pack"),
        ({"types": '["float"]'}, "types: unknown type 'float'"),
        ({"types": '"f32"'}, "types takes a list of types"),
        ({"types": '{ a = ["f32"] }'}, "types: unknown tensor 'a'"),
        ({"args": '["src", "weights"]'}, r"args: unknown argument 'weights'; did you mean wei\?"),
        ({"global_": '["n", "M"]'}, r"global: unknown name 'n'; did you mean N\?"),
        ({"local": "[1]"}, "local: it needs as many sizes as global"),
        ({"when": '"M > 1 && N > 1"'}, "when: .*write `and`"),
        ({"when": '"__import__(1)"'}, "when: unknown function"),
        ({"priority": '"M.real"'}, "priority: 'M.real' is not arithmetic"),
        ({"features": '["bais"]'}, r"features: .*did you mean bias\?"),
        ({"needs": '["half"]'}, "needs: unknown capability"),
        ({"tune": "{ TILE = [] }"}, "tune: TILE needs at least one value"),
        ({"defines": '{ "A B" = 1 }'}, "defines: 'A B' is no name for a macro"),
    ],
)
def test_a_mistake_gets_file_kernel_key_and_cause(tmp_path, keys, message):
    with pytest.raises(InputError, match=rf"pack\.toml: kernel 'mine': {message}"):
        kernel_of(write_pack(tmp_path, **keys))


def test_mistakes_of_a_whole_pack(tmp_path):
    for folder, message in (
        (tmp_path / "none", "no such folder"),
        (tmp_path, "no .toml file there declares"),
    ):
        with pytest.raises(InputError, match=message):
            kernel_of(folder)
    with pytest.raises(InputError, match=r"pack\.toml: not valid TOML: .*line 2"):
        kernel_of(write_pack(tmp_path, name="mine"))
    with pytest.raises(InputError, match="a built-in kernel has it already"):
        kernel_of(write_pack(tmp_path, name='"matmul_tiled"'))
    with pytest.raises(InputError, match=r"did you mean mine\?"):
        read_context([write_pack(tmp_path)], "mien")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_pack_as_people_save_it_reads_like_the_clean_one(tmp_path, encoding):
    for path in write_pack(tmp_path, options='"-DA=1" # caf\u00e9').iterdir():
        clean = read_pack(tmp_path)
        path.write_bytes(path.read_text().replace(" = ", "\u00a0= ").replace("\n", "\r\n").encode(encoding))
        assert read_pack(tmp_path) == clean


def test_tunables_and_defines_become_options_and_formulas_become_sizes(tmp_path):
    keys = {"tune": "{ TILE = [4, 8] }", "defines": '{ DEPTH = "K", T = "src_ctype", ODD = "K % 2 == 1" }'}
    found = launch(write_pack(tmp_path, **keys, global_='["round_up(N, TILE)", "M"]', local='["TILE", 1]'))
    assert found.program.options == ("-DTILE=4", "-DDEPTH=33", "-DT=float", "-DODD=1")
    assert (found.global_size, found.local_size, found.arguments) == (
        (8, 7),
        (4, 1),
        ("src", "wei", "dst", 7, 5, 33),
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"global_": '["N / 2", "M"]'}, r"global: 'N / 2' \(N = 5\) is 2.5, which is no size"),
        ({"global_": '["N // (M - 7)", "M"]'}, r"\(N = 5, M = 7\) fails: .*by zero"),
        ({"global_": '["N ** 99 ** 99", "M"]'}, "too large"),
        ({"local": "[4, 1]"}, "is 5, no multiple of the local size 4; use round_up"),
    ],
)
def test_a_formula_that_fails_for_one_shape_says_for_which(tmp_path, keys, message):
    with pytest.raises(ManifestError, match=message):
        launch(write_pack(tmp_path, **keys))


def test_includes_are_pasted_in_once_and_keep_their_line_numbers(tmp_path):
    write_pack(tmp_path, ("__kernel", '#include "inc/a.h"\n#include "inc/b.h"\n__kernel'))
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/a.h").write_text('#include "b.h"\nint a;')
    (tmp_path / "inc/b.h").write_text('#pragma once\n#include "a.h"\nint b;')
    source = launch(tmp_path).program.source()
    assert (source.count("int a;"), source.count("int b;"), source.count("#include")) == (1, 1, 0)
    assert '#line 2 "mine.cl"\n\n__kernel' in source


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 if 1 < M <= 7 and not N in (1, 2) else 9", 1),
        ("max(M, N) // 2 + -1", 2),
        ("ceil_div(M, N) << 1", 4),
    ],
)
def test_formulas(text, value):
    assert Formula(text, "MN", "")({"M": 7, "N": 5}) == value
