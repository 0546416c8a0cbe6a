"""Times the dashboard's pages on a made-up history, and a real sweep with and without a viewer.

python -m tests.benchmarks.dashboard [--nights N] [--results N] [--home DIR] [--rounds N]
"""

import argparse
import statistics
import threading
import time
from pathlib import Path

from farm.history import History
from farm.remote.presence import list_peers
from farm.web import links
from tests.benchmarks import rig
from tests.support import nights
from tests.support.command import wait_for
from tests.support.dashboard import Dashboard
from tests.support.farm import await_workers, many_cases


def pages_of(run_id):
    return {
        "the farm": "/",
        "the runs": "/runs",
        "a sweep": links.sweep("nightly"),
        "a run": links.run(run_id),
        "a search of its results": links.results(run_id, words="f16 x33"),
        "its red results": links.results(run_id, show="red"),
        "a case": links.case(nights.case_id(1)),
        "known failures": "/known",
        "flakes": "/flakes",
    }


def seconds(dashboard, path):
    started = time.perf_counter()
    dashboard.get(path)
    return time.perf_counter() - started


def time_pages(clfarm, pages):
    print(f"{'Page':<26}first  again, in ms. Each first view is of a new process.")
    for name, path in pages.items():
        dashboard = Dashboard(process := clfarm.start("web", "--port", 0))
        dashboard.get("/static/icon.svg")
        print(f"{name:<26}{1000 * seconds(dashboard, path):5.0f}  {1000 * seconds(dashboard, path):5.0f}")
        process.terminate()


def time_sweeps(clfarm, pages, rounds):
    """The viewer opens every page, and the live run's, every two seconds."""
    with (
        rig.farm(clfarm) as server,
        History(clfarm.environment["CLFARM_HOME"] / Path("history.sqlite")) as history,
    ):
        clfarm.start("worker", "--name", "w", "--device", "cpu")
        dashboard = Dashboard(clfarm.start("serve", "--web", 0))
        await_workers(server, "w")
        wait_for(lambda: list_peers(server), "`clfarm serve`")
        clfarm.write("test_matmul", many_cases(5000))
        plan = clfarm.write("plan.toml", 'sources = ["test_matmul"]\nrecheck = true')
        clfarm("schedule", "add", "timed", plan, "--cron", "0 0 29 2 *")

        def sweep(is_viewed):
            run_id, has_ended = clfarm("schedule", "run", "timed").stdout.strip(), threading.Event()

            def view():
                while is_viewed and not has_ended.wait(2):
                    for path in (*pages.values(), links.run(run_id)):
                        dashboard.get(path)

            (viewer := threading.Thread(target=view)).start()
            while not (run := history.get(run_id)).finished:
                time.sleep(0.2)
            has_ended.set()
            viewer.join()
            return run.finished - run.started

        sweep(True)
        orders = ((False, True) if number % 2 else (True, False) for number in range(rounds))
        times = [{is_viewed: sweep(is_viewed) for is_viewed in order} for order in orders]
        pairs = [(each[False], each[True]) for each in times]
    print(
        "A sweep of 5,000 cases, alone and viewed:",
        "; ".join("{:.1f} s, {:.1f} s".format(*each) for each in pairs),
    )
    print(f"viewed over alone: {statistics.median(viewed / alone for alone, viewed in pairs):.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=90)
    parser.add_argument("--results", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--home", type=Path, help="Keeps the history there, for the next time.")
    given = parser.parse_args()
    with rig.command() as clfarm:
        home = (given.home or clfarm.folder / "home").resolve()
        clfarm.environment["CLFARM_HOME"] = str(home)
        with History(home / "history.sqlite") as history:
            if not history.runs():
                nights.fill(history, home, given.nights, given.results, given.nights // 3, farm="unix:///hub")
            pages = pages_of(history.find("nightly").id)
        time_pages(clfarm, pages)
        if given.rounds:
            time_sweeps(clfarm, pages, given.rounds)


if __name__ == "__main__":
    main()
