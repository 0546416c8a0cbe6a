"""A farm is upgraded: its server keeps the release's schedules, orders, tunings and roster."""

import json
import re
import urllib.request

import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.stored import (
    RELEASE,
    RUNS,
    fields,
    moved,
    moved_history,
    objects,
    printed,
    restore_history,
    without_additions,
)
from tests.support.command import wait_for

KEYS = json.loads((RELEASE / "server.json").read_text())
EARLY = RELEASE.with_name("0e819db")


@pytest.fixture
def restore(clfarm, server):
    """Puts keys on the farm's server. `change` is applied to each field of a hash."""
    clfarm.environment["CLFARM_URL"] = str(server.address)

    def put(keys, change=str):
        with redis.Redis.from_url(clfarm.environment["CLFARM_URL"]) as client:
            for key, value in keys.items():
                if isinstance(value, dict):
                    client.hset(key, mapping={name: change(text) for name, text in value.items()})
                elif isinstance(value, list):
                    client.sadd(key, *value)
                else:
                    client.set(key, value)

    return put


def metrics_in(text):
    families = text_string_to_metric_families(text)
    return {(sample.name, label) for f in families for sample in f.samples for label in ("", *sample.labels)}


@pytest.mark.parametrize(
    ("name", "command"), [("schedules.jsonl", ("schedule", "list")), ("farm-devices.jsonl", ("devices",))]
)
def test_a_listing_is_what_the_release_printed(clfarm, restore, name, command):
    restore(KEYS)
    today, then = objects(clfarm(*command, "--json").stdout), printed(name)
    if "problem" in then[0]:  # The release lost the reason of a drained unit whose worker was down.
        assert today[0]["problem"].startswith("drained")
        then[0]["problem"] = today[0]["problem"]
    assert without_additions(today, then) == then


def test_a_drained_unit_is_still_drained(clfarm, restore):
    restore(KEYS)
    assert clfarm("restore", "lab").stdout.startswith("restored lab:")


def test_the_farms_tunings_are_still_used_and_can_be_forgotten(clfarm, cpu, inputs, restore):
    restore({"farm:tunings": KEYS["farm:tunings"]})
    then = printed("farm-tunings.jsonl")
    assert fields(objects(clfarm("tunings", "--json").stdout)) >= fields(then)
    clfarm("tunings", "--match", ".", "--forget")
    assert clfarm("tunings", "--json").stdout == ""

    restore({"farm:tunings": KEYS["farm:tunings"]}, lambda text: moved(text, clfarm.folder, cpu))
    clfarm.start("worker", "--accept-kernels")
    wait_for(lambda: clfarm("devices", "--json").stdout, "the worker")
    rows = objects(clfarm("explain", then[0]["case"], "--kernels", "pack", "--json").stdout)
    times = [row["tuning"]["time_us"] for row in rows if row["tuning"]]
    assert times == sorted(tuning["time_us"] for tuning in then)


def test_serve_carries_out_the_orders_and_has_the_releases_metrics(clfarm, cpu, inputs, restore):
    early = json.loads((EARLY / "server.json").read_text())
    clfarm.write("early/nightly.toml", (EARLY / "inputs/nightly.toml").read_text())
    # Without the times at which they last fired, no schedule comes due, whenever this test runs.
    wanted = ("farm:schedules", "farm:orders", "farm:protocol")
    restore({key: early[key] for key in wanted}, lambda text: moved(text, clfarm.folder / "early", cpu))
    restore({key: KEYS[key] for key in wanted}, lambda text: moved(text, clfarm.folder, cpu))
    restore_history(clfarm, moved_history(clfarm.folder, cpu))
    clfarm.start("worker", "--config", "worker.toml")
    wait_for(lambda: clfarm("devices", "--json").stdout, "the worker")
    serve = clfarm.start("serve", "--metrics", "0")
    url = re.search(r"http\S+", serve.stderr.readline())[0]

    def has_finished(run):
        return re.search(rf"(?m)^{run}\s.*\s(green|red|incomplete)\s", clfarm("runs").stdout)

    products = {(result["case"], "strided_matmul", None) for result in printed("show-sweep.jsonl")}
    lrn = {(f"benchdnn/current/lrn/ic{channels}", None, "dnn") for channels in (3, 5)}
    early_run, ran = json.loads(early["farm:orders"]["early"])["run"], {}
    for name in (RUNS["detached"], RUNS["detached-program"], RUNS["ordered-sweep"], early_run):
        wait_for(lambda name=name: has_finished(name), f"run {name}")
        results = objects(clfarm("show", name, "--json", "-").stdout)
        assert {result["outcome"] for result in results} == {"pass"}
        ran[name] = {(result["case"], result["kernel"], result["program"]) for result in results}
    assert ran[RUNS["detached"]] == ran[RUNS["ordered-sweep"]] == products
    assert ran[RUNS["detached-program"]] == lrn
    assert len(ran[early_run]) == 2
    for name, run, status in (("nightly", "broken-sweep", 1), ("nightly~1", "sweep", 0)):
        assert objects(clfarm("show", name, "--json", "-", status=status).stdout)[0]["run"] == RUNS[run]

    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert metrics_in(page.read().decode()) >= metrics_in((RELEASE / "printed/metrics.txt").read_text())
