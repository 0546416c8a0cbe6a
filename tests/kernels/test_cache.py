import pytest

from kernels.probe import probe
from kernels.runtime.cache import CacheFolder
from kernels.runtime.device import Device
from kernels.runtime.platforms import list_devices


def sealed(parent):
    cache = CacheFolder(parent)
    cache.write("program", b"compiled")
    cache.seal()
    return cache.path


def test_two_holders_never_share_a_folder(tmp_path):
    first, second = CacheFolder(tmp_path), CacheFolder(tmp_path)
    assert first.path != second.path


def test_a_sealed_folder_is_kept_for_the_next_holder(tmp_path):
    sealed(tmp_path)
    assert CacheFolder(tmp_path).read("program") == b"compiled"


def test_a_truncated_file_is_never_handed_to_a_driver(tmp_path):
    (sealed(tmp_path) / "program").write_bytes(b"comp")
    assert CacheFolder(tmp_path).read("program") is None


def test_a_file_that_was_never_sealed_is_dropped_alone(tmp_path):
    (sealed(tmp_path) / "half").write_bytes(b"?")
    cache = CacheFolder(tmp_path)
    assert (cache.read("half"), cache.read("program")) == (None, b"compiled")


def lender(parent):
    cache = CacheFolder(parent)
    cache.write("index", b"of another program")
    cache.seal(["another"])
    (cache.path / "a").mkdir()
    for name in ("index", "a/code", "a/kernel"):
        cache.write(name, name.encode())
    cache.seal(["wanted"])
    return cache


def test_a_neighbour_copies_a_programs_files_and_no_others(tmp_path):
    first, second = lender(tmp_path), CacheFolder(tmp_path)
    second.borrow("wanted")
    assert [second.read(name) for name in ("a/code", "a/kernel", "index")] == [b"a/code", b"a/kernel", None]
    second.seal(["wanted"])
    first.empty()
    first.borrow("wanted")
    assert first.read("a/code") == b"a/code"


def test_a_folder_that_lends_still_matches_its_seal(tmp_path):
    lender(tmp_path)
    assert CacheFolder(tmp_path).read("a/code") == b"a/code"


def test_a_damaged_file_is_not_borrowed_and_an_own_one_stays(tmp_path):
    first, second = lender(tmp_path), CacheFolder(tmp_path)
    first.write("a/code", b"a/co")
    (second.path / "a").mkdir()
    second.write("a/kernel", b"own")
    second.borrow("wanted")
    assert (second.read("a/code"), second.read("a/kernel")) == (None, b"own")


@pytest.mark.parametrize("listing", [b"", b'{"a/code": 1', b"[1]", b"\xff", b'{"gone": 1}'])
def test_a_damaged_listing_lends_nothing(tmp_path, listing):
    first, second = lender(tmp_path), CacheFolder(tmp_path)
    first.write("wanted.files", listing)
    second.borrow("wanted")
    assert not list(second.path.iterdir())


def test_a_device_gets_what_its_neighbour_built(harness, location, tmp_path):
    first, second = CacheFolder(tmp_path), CacheFolder(tmp_path)
    builder, borrower = (Device(list_devices()[location.index], cache) for cache in (first, second))
    first.write("compiled", b"by the driver")
    probe(builder)
    probe(borrower)
    assert second.read("compiled") == b"by the driver"
