"""`clfarm serve`: sweeps, detached runs, and the farm's history from other machines."""

import json
import re
import time
import urllib.request
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from farm.remote.orders import Orders
from farm.remote.presence import list_peers
from tests.support import records
from tests.support.command import read_json, wait_for
from tests.support.farm import Webhook, await_workers, many_cases, states, stored
from tests.support.packs import write_pack
from workers.protocol import Heartbeat, UnitState
from workers.transport.roster import Roster

NEVER = ("--cron", "0 0 29 2 *")


def await_serves(server, count):
    wait_for(lambda: sum(peer.run is None for peer in list_peers(server)) == count, "`clfarm serve`")


def test_a_slot_fires_and_notifies_once_with_two_serves_and_a_dead_machine_is_not_green(machine, hub):
    server, lab = hub.server(), machine("lab", **hub.login("worker"))
    workers = {name: lab.start("worker", "--name", name) for name in ("alive", "dead")}
    await_workers(server, *workers)
    workers["dead"].terminate()
    wait_for(lambda: states(server)["dead"].state is UnitState.ABSENT, "one machine to be gone")
    with Webhook() as webhook:
        notify = {"CLFARM_NOTIFY": f"json://127.0.0.1:{webhook.server_port}/secret-token"}
        hubs = [machine(name, **hub.login(), **notify) for name in ("first", "second")]
        serves = [command.start("serve", "--metrics", "0") for command in hubs]
        metrics = re.search(r"http\S+", serves[0].stderr.readline())[0]
        await_serves(server, 2)
        plan = hubs[0].write("plan.toml", 'benchdnn = "--matmul 2x3:3x5 4x3:3x5"')
        hubs[0](
            "schedule",
            "add",
            "nightly",
            plan,
            "--cron",
            f"0 {(time.gmtime().tm_hour + 12) % 24} * * *",
            "--timezone",
            "UTC",
        )
        with server.client() as client:  # As if both had been down for three nights.
            client.hset("farm:fired", "nightly", time.time() - 3 * 86400)
        wait_for(lambda: webhook.received and not Orders(server).all(), "the notification")
        wait_for(lambda: all(stored(command, lambda _, run: run.finished) for command in hubs), "both copies")

        with server.client() as client:
            assert not client.exists(f"farm:run:{stored(hubs[0], lambda _, run: run.id)}.0:log")
        laptop = machine("laptop", **hub.login())
        summary = laptop("show", "nightly", "--json", "out.json", status=3).stdout
        assert re.search(r"the sweep lacks dead:\S+; bring it back", summary)
        assert [result["outcome"] for result in read_json(laptop.folder / "out.json")] == ["pass", "pass"]
        assert laptop("runs").stdout.count("nightly: ") == 1
        [message] = webhook.received
        assert (message["title"], message["type"]) == ("clfarm: nightly is incomplete", "warning")
        assert "Missing: dead:" in message["message"]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(metrics) as page:
            families = {
                family.name: family.samples for family in text_string_to_metric_families(page.read().decode())
            }
        assert [families[f"clfarm_{name}"][0].value for name in ("up", "serves", "sweep_status")] == [1, 2, 3]

        laptop("retire", "dead")
        with server.client() as client:  # A slot that comes while both are watching.
            schedule = json.loads(client.hget("farm:schedules", "nightly"))
            soon = datetime.fromtimestamp(time.time() + 2, UTC)
            schedule |= {"cron": f"{soon:%S %M %H %d %m} *", "timezone": "UTC"}
            client.hset("farm:schedules", "nightly", json.dumps(schedule))
        wait_for(lambda: len(webhook.received) > 1 and not Orders(server).all(), "the second notification")
        assert [message["title"] for message in webhook.received[1:]] == ["clfarm: nightly is green"]
    laptop("show", "nightly")
    laptop("show", "nightly~1", status=3)
    assert len(list(laptop.folder.parent.glob("*/home/reports/*/summary.txt"))) == 2

    for command, serve in zip(hubs, serves, strict=True):
        serve.terminate()
        assert "secret-token" not in command.finish(serve).stderr
    assert "no `clfarm serve` is running" in laptop("show", "nightly", status=3).stderr
    kept = b"".join(path.read_bytes() for path in laptop.folder.parent.glob("*/home/[hr]*") if path.is_file())
    assert kept and hub.password().encode() not in kept


@pytest.mark.long
def test_each_sweep_reads_its_plan_afresh_and_says_what_changed(machine, server):
    with Webhook() as webhook:
        farm = {"CLFARM_URL": str(server.address)}
        clfarm = machine("hub", **farm, CLFARM_NOTIFY=f"nightly=json://127.0.0.1:{webhook.server_port}")
        clfarm.start("worker", "--name", "w", "--accept-kernels")
        clfarm.start("serve")
        await_serves(server, 1)
        await_workers(server, "w")
        plan = clfarm.write(
            "plan.toml", 'benchdnn = "--matmul 1x3:3x5 2x3:3x5"\nkernels = "pack"\nretries = 0'
        )

        def sweep(status):
            count = len(webhook.received)
            clfarm("schedule", "run", "nightly")
            clfarm("watch", "nightly", status=status)
            wait_for(lambda: webhook.received[count:] and not Orders(server).all(), "the notification")
            return webhook.received[-1]["message"]

        write_pack(clfarm.folder / "pack", ("k < K;", "k < K - (M == 1);"))
        clfarm("schedule", "add", "nightly", plan, *NEVER, "--deadline", "1h")
        assert "no earlier sweep" in sweep(status=1)
        write_pack(clfarm.folder / "pack", ("k < K;", "k < K - (M == 2);"))
        message = sweep(status=1)
        assert re.search(
            r"1 newly broken, 1 fixed\s+newly broken: \S+2x3:3x5 .*\s+fixed: \S+1x3:3x5", message
        )

        write_pack(clfarm.folder / "pack")
        clfarm("rerun", "nightly", "--json", "again.json")
        assert [(r["case"][-7:], r["outcome"]) for r in read_json(clfarm.folder / "again.json")] == [
            ("2x3:3x5", "pass")
        ]
        plan.write_text("sources = [")
        assert "its plan cannot be used" in sweep(status=3)

    assert len(clfarm("prune", "--keep", "0", "--yes").stdout.split()) == 3
    assert "too far back" in clfarm("show", "nightly~1", status=2).stderr
    assert len(list(clfarm.folder.glob("home/reports/*"))) == 1


@pytest.mark.long
def test_a_detached_run_outlives_serve_and_is_cancelled_and_resumed_from_anywhere(machine, server):
    farm = {"CLFARM_URL": str(server.address)}
    hub, query_server, laptop = (machine(name, **farm) for name in ("hub", "query server", "laptop"))
    hub.start("worker", "--name", "w")
    batch = query_server.write("test_matmul", many_cases(2000))
    assert "no `clfarm serve` is running" in query_server("run", batch, "--detach", status=3).stderr
    serve = hub.start("serve")
    await_serves(server, 1)
    await_workers(server, "w")
    expected = query_server("list", batch).stdout.split()
    run = query_server("run", batch, "--detach", "--patience", "600").stdout.strip()
    batch.unlink()

    wait_for(lambda: stored(hub), "the first results")
    with server.client() as client:  # At once, so that the run cannot finish first.
        client.hset("farm:drained", present_unit(server), "")
    epoch = stored(hub, lambda _, run: run.epoch)
    serve.kill()
    hub.start("serve")
    wait_for(lambda: stored(hub, lambda _, run: run.epoch) > epoch, "another coordinator")
    assert "still running" in laptop("resume", run, status=2).stderr
    watcher = machine("watcher", **farm)
    watching = watcher.start("watch")
    assert "has stopped" in laptop("cancel", run).stdout
    assert "it was cancelled" in watcher.finish(watching, status=3).stdout

    laptop("restore", "w")
    laptop("resume", run, "--json", "out.json")
    results = read_json(laptop.folder / "out.json")
    assert [(result["case"], result["attempts"]) for result in results] == [(case, 1) for case in expected]
    query_server("show", run, "--json", "out.json")
    assert read_json(query_server.folder / "out.json") == results


@pytest.mark.long
def test_a_sweep_and_its_schedule_outlive_serve_and_a_server_without_persistence(machine, hub):
    def restart_server():
        hub.kill()
        hub.start("--appendonly", "no")

    restart_server()
    server, clfarm = hub.server(), machine("serving", **hub.login())
    lab = machine("lab", **hub.login("worker"))
    (temporary := lab.folder / "tmp").mkdir()
    worker = lab.start("worker", "--name", "w", env=lab.environment | {"TMPDIR": str(temporary)})
    serve = clfarm.start("serve")
    await_serves(server, 1)
    await_workers(server, "w")
    batch, plan = clfarm.write("test_matmul", many_cases(500)), clfarm.folder / "plan.toml"
    plan.write_text('sources = "test_matmul"')
    clfarm("schedule", "add", "nightly", plan, "--cron", "* * * * * *")
    wait_for(lambda: stored(clfarm), "the first results")
    serve.kill()
    restart_server()
    first = stored(clfarm, lambda _, run: run)
    assert not first.finished
    assert Orders(server).schedules() == Orders(server).all() == []

    plan.write_text('benchdnn = "--matmul 2x3:3x5"')
    serve = clfarm.start("serve")
    wait_for(lambda: stored(clfarm, lambda _, run: run.id) != first.id, "the next slot")
    clfarm("show", first.id, "--json", "out.json")
    results = [(result["case"], result["attempts"]) for result in read_json(clfarm.folder / "out.json")]
    assert results == [(case, 1) for case in clfarm("list", batch).stdout.split()]
    serve.terminate()
    worker.terminate()
    assert "the schedules (nightly) and the unfinished runs (nightly)" in clfarm.finish(serve).stderr
    assert "EMERGENCY DUMP" not in worker.communicate()[1]
    assert not list(temporary.glob("tmp*"))


@pytest.mark.long
def test_control_characters_in_a_workers_name_reach_neither_the_log_nor_the_metrics(machine, server):
    clfarm, name = machine("hub", CLFARM_URL=str(server.address)), "lab\x1b[2J\x07"
    for option in ("--name", "--tag"):
        assert "'lab\\x1b[2J\\x07' holds a character" in clfarm("worker", option, name, status=2).stderr
    # As a worker of an earlier release would.
    Roster(server).send_heartbeat(records.unit(name), Heartbeat(UnitState.QUARANTINED), seconds=60)
    serve = clfarm.start("serve", "--metrics", "0")
    url = re.search(r"http\S+", serve.stderr.readline())[0]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        metrics = page.read().decode()
    await_serves(server, 1)
    clfarm("schedule", "add", "nightly", clfarm.write("p.toml", 'benchdnn = "--matmul 2x3:3x5"'), *NEVER)
    clfarm("schedule", "run", "nightly")
    serve.terminate()
    for said in (metrics, clfarm.finish(serve).stderr, clfarm("retire", "gpu").stdout):
        assert "x1b[2J" in said
        assert "\x1b" not in said


def present_unit(server):
    with server.client() as client:
        return client.hkeys("farm:units")[0]


def test_a_sweep_leaves_a_unit_in_use_alone_and_ends_at_its_deadline(machine, server):
    clfarm = machine("hub", CLFARM_URL=str(server.address))
    clfarm.start("worker", "--name", "w")
    clfarm.start("serve")
    await_serves(server, 1)
    await_workers(server, "w")
    clfarm(
        "schedule",
        "add",
        "nightly",
        clfarm.write(
            "p.toml",
            '[[run]]\ncase = "selector/matmul/f32/b1m1n1k1"\nmatch = "x"\n[[run]]\nsources = "smoke"',
        ),
        *NEVER,
        "--deadline",
        "2s",
    )
    with server.client() as client:
        reservation = b"farm:reserved:" + present_unit(server)
        clfarm.start("run", "--benchdnn", "--rnn sic2", "--repeat", "20")
        wait_for(lambda: client.exists(reservation), "a run to reserve the unit")
        wait_for(lambda: not client.exists(reservation), "the run to let go")
        client.set(reservation, 1)
    clfarm("schedule", "run", "nightly")
    summary = clfarm("watch", "nightly", status=3).stdout
    assert "it reached its deadline" in summary
    assert "no results" in summary
    assert "b1m1n1k1 gives no cases" in summary
