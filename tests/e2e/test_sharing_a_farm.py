"""A farm that several people use: reservations, maintenance, pauses, and the dashboard of `serve`."""

import json
import time

import pytest

from farm.remote.orders import Orders
from farm.remote.presence import list_peers
from farm.remote.schedules import due
from tests.support.command import read_json, wait_for
from tests.support.dashboard import Dashboard
from tests.support.farm import Webhook, await_workers, many_cases, states, stored
from tests.support.packs import STORE, write_pack

NEVER = ("--cron", "0 0 29 2 *")
WRONG = (STORE, "dst[m * N + n] = n == 2 ? 0 : sum;")


@pytest.fixture
def user(server, machine):
    return lambda name, **more: machine(name, CLFARM_URL=str(server.address), CLFARM_USER=name, **more)


def test_only_the_holders_runs_reach_a_reserved_unit(server, user):
    hub, holder, other = user("hub"), user("holder"), user("other")
    for name in ("held", "free"):
        hub.start("worker", "--name", name, "--accept-kernels")
    hub.environment["CLFARM_USER"] = "holder"  # As where everyone logs in as one user.
    hub.start("serve")
    await_workers(server, "held", "free")
    holder("reserve", "held", "--for", "1h", "--reason", "a rare fault")
    for command in (("reserve", "cpu", "--for", "1h"), ("release", "held")):
        assert "holder has it until" in other(*command, status=2).stderr

    plan = hub.write("plan.toml", f'benchdnn = "--matmul {" ".join(many_cases(60).split())}"')
    assert {result["worker"] for result in other.results(plan)} == {"free"}
    wait_for(lambda: list_peers(server), "`clfarm serve`")
    other("schedule", "add", "nightly", plan, *NEVER)
    other("schedule", "run", "nightly")
    summary = other("watch", "nightly", "--json", "out.json").stdout
    assert "it is reserved: holder has it until" in summary and "for a rare fault" in summary
    assert {result["worker"] for result in read_json(other.folder / "out.json")} == {"free"}
    assert json.loads(other("trend", "nightly", "--json").stdout)["pass_rate"] == 1
    assert "no case has flaked" in other("flakes").stderr

    shrink = ("shrink", "benchdnn/current/matmul/f32/4x5:5x6", "--device", "held", "--json")
    shrink += ("--kernels", write_pack(hub.folder / "pack", WRONG))
    assert json.loads(holder(*shrink).stdout)["worker"] == "held"
    assert "holder has it" in other(*shrink, status=3).stderr

    holder("reserve", "free", "--for", "1h")  # Now no twin stands in.
    other("schedule", "run", "nightly")
    assert "the sweep lacks held:" in other("watch", "nightly", status=3).stdout
    other("release", "free", "--force")
    holder("reserve", "held", "--for", "0.2s")
    await_workers(server, "held", "free")


@pytest.mark.long
def test_a_sweep_waits_for_a_drained_unit_and_its_page_and_notification_follow_it(server, user, tab):
    with Webhook() as webhook:
        hub = user("hub", CLFARM_NOTIFY=f"json://127.0.0.1:{webhook.server_port}")
        worker = hub.start("worker", "--name", "w", "--accept-kernels")
        dashboard = Dashboard(hub.start("serve", "--web", 0))
        write_pack(hub.folder / "pack", WRONG, when='"M == 1 and K == 1"')
        hub.write("test_matmul", many_cases(2500))
        plan = hub.write("plan.toml", 'sources = ["test_matmul"]\nkernels = "pack"\npatience = 1')
        await_workers(server, "w")
        wait_for(lambda: list_peers(server), "`clfarm serve`")
        hub("schedule", "add", "nightly", plan, *NEVER)
        run_id = hub("schedule", "run", "nightly").stdout.strip()
        wait_for(lambda: stored(hub), "the first results")

        hub("drain", "w", "--reason", "a new fan", "--wait")
        assert 0 < (done := stored(hub)) < 2500
        worker.terminate()
        wait_for(lambda: states(server)["w"].state == "absent", "the worker to be gone")
        tab.open(dashboard.url)
        assert (
            "drained: a new fan" in tab.texts("#units")[0] and f"{done:,} of 2,500" in tab.texts("#queue")[0]
        )
        tab.follow("#queue a")
        time.sleep(1.5)  # Past the run's patience.
        assert (tab.texts("h1 .badge"), tab.texts(".totals b")[0]) == (["running"], f"{done:,}")

        hub.start("worker", "--name", "w", "--accept-kernels")
        wait_for(lambda: states(server)["w"].state == "drained", "the worker to be back")
        hub("restore", "w")
        wait_for(lambda: tab.texts("h1 .badge") == ["red"], "the page to follow the run")
        assert tab.texts(".totals b")[0] == "2,500" and tab.texts("#groups .command")
        [message] = wait_for(lambda: webhook.received, "the notification")
    first, second, *rest = message["message"].splitlines()
    assert first.startswith("1. ") and "with mine: 1 case" in first and "blame:" in second
    assert f"Page: {dashboard.url}/runs/{run_id}" in rest


def test_a_paused_schedule_does_not_fire_or_make_up_for_its_slots(server, user):
    hub, orders = user("hub"), Orders(server)
    add = (
        "schedule",
        "add",
        "nightly",
        hub.write("plan.toml", 'benchdnn = "--matmul 2x3:3x5"'),
        "--cron",
        "@hourly",
    )
    hub(*add)
    hub("schedule", "pause", "nightly")
    assert "stays paused" in hub(*add).stderr
    [paused] = orders.schedules()
    assert due(paused, time.time() - 86400, time.time()) is None and orders.next_slot(paused) is None
    with server.client() as client:
        client.hset("farm:fired", "nightly", time.time() - 86400)
    hub("schedule", "resume", "nightly")
    [resumed] = orders.schedules()
    assert orders.next_slot(resumed).timestamp() > time.time() - 60 and (paused.format, resumed.format) == (
        2,
        1,
    )
