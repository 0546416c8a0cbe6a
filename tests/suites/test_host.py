import pytest

from suites.model.host import host_memory


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/\n", {"memory.max": "4096\n"}),
        ("0::/a/b\n", {"a/memory.max": "4096\n", "a/b/memory.max": "max\n"}),
        ("5:cpu:/\n4:memory:/docker/abc\n0::/\n", {"memory/memory.limit_in_bytes": "4096\n"}),
    ],
)
def test_a_cgroups_limit_counts_as_the_hosts_memory(tmp_path, groups, limits):
    assert host_memory(tmp_path) > 2**20
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host_memory(tmp_path) == 4096
