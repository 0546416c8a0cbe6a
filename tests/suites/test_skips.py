import pytest

from kernels.errors import InputError
from suites.model.skips import Skipper, lists_for, read_skips


def skipper(tmp_path, text):
    (tmp_path / "list").write_bytes(text.encode())
    return Skipper(read_skips(tmp_path / "list"))


@pytest.mark.parametrize(
    ("line", "skipped"),
    [
        ("GeneratedTests.add_quant8", True),
        ("GeneratedTests.add", False),
        ("add_quant8", False),
        ("generatedtests.add_quant8", False),
        ("GeneratedTests.add*", True),
        ("*a*d*8", True),
        ("GeneratedTests.add_quant?", True),
        ("GeneratedTests.add_quant8?", False),
        ("GeneratedTests.add_quant[0-9]", False),
        ("GeneratedTests?add.quant8", False),
        ("GeneratedTests.add_quant8  # reason: see a/b", True),
        ("GeneratedTests.add_quant8#reason", True),
        ("Other.* # not:GeneratedTests.add_quant8", False),
        (" # GeneratedTests.add_quant8", False),
        ("Other.*:GeneratedTests.add*", True),
        ("\ufeff GeneratedTests.add_quant8 \r", True),
        ("nnapi/*", True),
        ("*a" * 40 + "z", False),
    ],
)
def test_gtests_pattern_rules(tmp_path, line, skipped):
    place = skipper(tmp_path, f"{line}\n").place_of("nnapi/GeneratedTests.add_quant8#2")
    assert place == (f"{tmp_path}/list:1" if skipped else None)


def test_entries_that_match_nothing_are_reported_with_their_lines(tmp_path):
    found = skipper(tmp_path, "T.a\n\nT.gone\nT.b*\nT.c*\n").unmatched(["nnapi/T.a", "nnapi/T.bb"])
    assert found == [f"{tmp_path}/list:3: T.gone", f"{tmp_path}/list:5: T.c*"]


@pytest.mark.parametrize(
    ("platform", "backends", "suffixes"),
    [
        ("x86_64-linux", ["cpu"], ["x86_64-linux.cpu"]),
        ("x86_64-linux", ["gpu"], ["x86_64-linux"]),
        ("x86_64-linux", ["interp"], ["noarch.interp"]),
        ("armv7l-linux", ["neurun", "interp"], ["armv7l-linux.neurun", "noarch.interp"]),
        ("armv7l-tizen", ["cpu"], []),
    ],
)
def test_a_folder_gives_each_backend_one_list(tmp_path, platform, backends, suffixes):
    with pytest.raises(InputError, match="no file there is named like"):
        read_skips(tmp_path)
    for suffix in ("x86_64-linux.cpu", "noarch.interp"):
        (tmp_path / f"nnapi_gtest.skip.{suffix}").touch()
    for suffix in ("x86_64-linux", "armv7l-linux.neurun"):
        (tmp_path / f"runtime_run_android_nn_test.skip.{suffix}").touch()
    lists = lists_for(read_skips(tmp_path), platform, backends)
    assert [each.path.partition(".skip.")[2] for each in lists] == suffixes
