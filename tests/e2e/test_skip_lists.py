from tests.support.command import read_json, wait_for
from tests.support.packs import write_pack
from workers.transport.roster import Roster

CASES = ("--benchdnn", "--matmul 1x3:3x5 2x3:3x5 3x3:3x5")


def test_a_skipped_case_names_its_entry_and_check_skips_finds_those_that_pass(clfarm):
    write_pack(clfarm.folder / "pack", ("k < K;", "k < K - (M == 1);"))
    listed = clfarm.write("list", "*/1x3:3x5\n*/2x3:3x5\n*/9x9:9x9\n")
    options = (*CASES, "--kernels", "pack", "--skip", "list", "--json", "out.json")
    assert f"{listed}:3: */9x9:9x9 matches no case" in clfarm("run", *options).stdout
    results = [(result["outcome"], result["message"]) for result in read_json(clfarm.folder / "out.json")]
    assert results == [("skipped", f"by {listed}:1"), ("skipped", f"by {listed}:2"), ("pass", "")]

    summary = clfarm("run", *options, "--check-skips").stdout
    wrong, right, _ = read_json(clfarm.folder / "out.json")
    assert (wrong["outcome"], "still fail" in wrong["message"], right["outcome"]) == ("skipped", True, "pass")
    assert [line.partition(" on ")[0] for line in summary.splitlines() if "now passes" in line] == [
        f"{listed}:2: {right['case']} now passes"
    ]


def test_each_worker_takes_the_list_of_its_platform(clfarm, server):
    clfarm.write("lists/nnapi_gtest.skip.armv7l-linux.acl_cl", "*/1x3:3x5")
    clfarm.write("lists/runtime_run_android_nn_test.skip.armv7l-tizen", "*/2x3:3x5")
    for name, platform in (("a", "armv7l-linux.acl_cl"), ("b", "armv7l-tizen")):
        clfarm.start("worker", "--farm", server.address, "--name", name, "--platform", platform)
    wait_for(lambda: len(Roster(server).members()) == 2, "both workers")
    results = clfarm.results(*CASES, "--skip", "lists", "--spread", "unit", "--farm", server.address)
    skipped = [
        (result["worker"], result["case"][-7:]) for result in results if result["outcome"] == "skipped"
    ]
    assert skipped == [("a", "1x3:3x5"), ("b", "2x3:3x5")]
