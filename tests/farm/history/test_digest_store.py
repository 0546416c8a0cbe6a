"""The store of verified digests, in a file and on a server."""

import pytest

from farm.history import digest_store
from farm.history.digest_store import FileStore, ServerStore
from farm.model.request import Request, Selection
from farm.scheduler.digest_exchange import ROTATION, DigestExchange
from suites.model.case import Finding, Outcome
from workers.protocol import Report

REQUEST = Request(selection=Selection())


@pytest.fixture(params=["file", "server"])
def store(request, tmp_path):
    is_local = request.param == "file"
    return FileStore(tmp_path / "digests") if is_local else ServerStore(request.getfixturevalue("server"))


def test_entries_of_several_devices_add_up_and_the_oldest_make_room(store):
    for number in range(30):
        store.add({"a": [bytes([number]) * 100], "b": [b"same"]})
    a, b, c = store.entries(["a", "b", "c"])
    assert ([entry[0] for entry in a], b, c) == (list(range(29, 9, -1)), (b"same",), ())


def test_it_keeps_only_so_many_cases(store, monkeypatch):
    monkeypatch.setattr(digest_store, "MOST_CASES", 200)
    cases = [f"case{number}" for number in range(2000)]
    for first in range(0, len(cases), 50):
        store.add({case: [case.encode()] for case in cases[first : first + 50]})
    kept = {case: entries for case, entries in zip(cases, store.entries(cases), strict=True) if entries}
    assert 100 <= len(kept) <= 250
    assert all(entries == (case.encode(),) for case, entries in kept.items())


def test_it_leaves_most_of_a_servers_memory_free(server):
    with server.client() as client:
        client.config_set("maxmemory", 8 << 20)
        store = ServerStore(server)
        for first in range(0, 10_000, 50):
            store.add({f"case{number}": [bytes(2000)] for number in range(first, first + 50)})
        assert 2 << 20 < client.memory_usage("farm:digests:1") < 4 << 20


def test_each_case_is_checked_in_full_once_in_a_rotation(store):
    store.add(dict.fromkeys(cases := [f"case{number}" for number in range(500)], (b"entry",)))
    withheld = []
    for turn in range(ROTATION):
        known = DigestExchange(store, turn).known(cases, REQUEST)
        withheld.append([case for case, entries in zip(cases, known, strict=True) if not entries])
    assert sorted(case for some in withheld for case in some) == sorted(cases)
    assert max(map(len, withheld)) < 25


def test_a_recheck_that_fails_takes_the_case_out(store):
    store.add({"a": [b"entry"], "b": [b"entry"]})
    exchange, recheck = DigestExchange(store, 0), Request(selection=Selection(), recheck=True)
    assert exchange.known(["a#2", "b"], REQUEST) == [(b"entry",)] * 2
    assert exchange.known(["a"], recheck) == [()]
    for case, request in (("a#2", recheck), ("b", REQUEST)):
        exchange.note(case, request, Report(0, Finding(Outcome.FAIL), 0.0))
    exchange.flush()
    assert store.entries(["a", "b"]) == [(), (b"entry",)]


def test_a_damaged_file_or_a_bad_place_costs_only_time(tmp_path):
    (path := tmp_path / "digests").write_bytes(b"no database" * 1000)
    for place in (path / "below a file", tmp_path, path):
        (store := FileStore(place)).add({"a": [b"entry"]})
        assert store.entries(["a"]) == [()]
    FileStore(path).add({"a": [b"entry"]})
    assert FileStore(path).entries(["a"]) == [(b"entry",)]
