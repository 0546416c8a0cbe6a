import hashlib
import os

import msgspec
import pytest

from farm import folders
from farm.config.builds import build_of
from farm.model.request import Request, Selection
from farm.remote.schedules import plan_to_sweep
from farm.service.preparation import Allowed, prepared
from kernels.errors import FarmError, InputError
from workers.builds import transfer
from workers.builds.cache import PIECE_BYTES, BuildCache
from workers.builds.manifest import BuildUnusable, File, Manifest, decoded


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLFARM_HOME", str(tmp_path / "home"))
    return BuildCache(folders.caches())


def built(**options):
    return build_of(Request(selection=Selection(), **{name: str(path) for name, path in options.items()}))


@pytest.mark.parametrize(
    ("paths", "links"),
    [
        (["../out"], {}),
        (["{tmp}/out"], {}),
        (["a/../../out"], {}),
        (["up/out"], {"up": ".."}),
        ([], {"up": ".."}),
        ([], {"root": "/"}),
        ([], {"here": ".", "up": "here/.."}),
        (["twice"], {"twice": "../out"}),
    ],
)
def test_unpacking_refuses_what_leaves_the_folder(cache, tmp_path, paths, links):
    files = tuple(File(path.format(tmp=tmp_path), cache.add([b"x"]), 1, False) for path in paths)
    with pytest.raises(BuildUnusable):
        listed = decoded(msgspec.json.encode(Manifest(files=files, links=links)))
        cache.unpack(listed, tmp_path / "build", lambda: None)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_driver_arrives_with_its_links_and_is_found_by_its_icd_file(cache, tmp_path):
    (lib := tmp_path / "driver/usr/lib").mkdir(parents=True)
    (lib / "libv.so.1.2").write_bytes(b"code")
    (lib / "libv.so.1").symlink_to(lib / "libv.so.1.2")
    (tmp_path / "driver/v.icd").write_text("/usr/lib/libv.so.1\r\n")
    build = built(icd=tmp_path / "driver")
    cache.unpack(decoded(cache.path_of(build.driver).read_bytes()), tmp_path / "there", lambda: None)
    assert (tmp_path / "there" / build.library).resolve() == tmp_path / "there/usr/lib/libv.so.1.2"
    (lib / "libv.so.1.2").write_bytes(b"mend")
    assert built(icd=tmp_path / "driver") != build
    (lib / "libc.so").symlink_to(tmp_path / "there")
    with pytest.raises(InputError, match=r"libc\.so is a link to outside"):
        built(icd=tmp_path / "driver")


def test_the_oldest_files_go_first_and_an_open_folder_stays(tmp_path):
    cache = BuildCache(tmp_path, gigabytes=4e-4)
    folder, lock = cache.open_folder("open")
    hashes = [cache.add([bytes([number]) * 100_000]) for number in range(3)]
    for age, path in enumerate((folder, *map(cache.path_of, hashes))):
        os.utime(path, (age, age))
    assert cache.has(hashes[0])
    with lock:
        cache.make_room(150_000)
    assert (folder.exists(), *map(cache.has, hashes)) == (True, True, False, True)


def test_the_server_holds_a_piece_at_a_time(cache, server, tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/large").write_bytes(content := os.urandom(40 * PIECE_BYTES))
    folder, sha256 = built(build=tmp_path / "build").program, hashlib.sha256(content).hexdigest()
    with transfer.offering(server, cache, [folder]):
        assert b"".join(transfer.fetched(server, folder, sha256, len(content), lambda: None)) == content
    with server.client() as client:
        assert client.info("memory")["used_memory_peak"] < len(content) / 4


def test_a_sweep_uses_only_the_folders_and_commands_that_the_hub_allows(tmp_path):
    (tmp_path / "builds").mkdir()
    (tmp_path / "builds/escape").symlink_to(tmp_path)
    (fetch := tmp_path / "fetch").write_text(
        '#!/bin/sh\necho fetching\necho "commit=$CLFARM_LABEL_BRANCH-3f2a"'
    )
    fetch.chmod(0o755)

    def plan(line):
        (tmp_path / "plan.toml").write_text(f'sources = ["smoke"]\n{line}')
        return plan_to_sweep(str(tmp_path / "plan.toml"))

    allowed = Allowed.of([tmp_path / "builds"], [str(fetch)])
    allowed.check(plan('icd = "builds/tonight"\nprepare = ["./fetch"]'))
    for line in ('icd = "elsewhere"', 'icd = "builds/escape/lib.so"', 'prepare = ["true"]'):
        with pytest.raises(InputError, match="clfarm serve --allow-"):
            allowed.check(plan(line))
    assert prepared([str(fetch)], tmp_path, {"branch": "main"}, None) == {"commit": "main-3f2a"}
    with pytest.raises(FarmError, match="no build tonight"):
        prepared(["sh", "-c", "echo no build tonight >&2; false"], tmp_path, {}, None)
