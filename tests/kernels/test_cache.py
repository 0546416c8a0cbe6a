from kernels.runtime.cache import CacheFolder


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
