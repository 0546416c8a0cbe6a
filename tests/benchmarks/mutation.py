"""How many mechanical faults in the kernels the built-in suites catch. docs/measurements.md has the method.

python -m tests.benchmarks.mutation RESULTS.jsonl [--jobs N] [--survivors]

Each mutant's result is added to the file as it comes, and the same command goes on from there.
"""

import argparse
import json
import os
import queue
import re
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.local.machine import all_units, discover
from farm.model.targets import matching
from suites.catalog import BUILT_IN
from suites.model.case import Outcome
from tests.benchmarks.mutation_sites import in_order, mutants, places_of, reach_of
from tests.benchmarks.mutation_trials import Task, results_of

FORMAT = 1
EQUIVALENTS = Path(__file__).with_name("mutation_equivalents.toml")
_SLOW = 0.2  # Seconds. Such a case runs after all quick ones.


class Pool:
    """Runs lists of cases side by side, each with a compiler cache that no other is using."""

    def __init__(self, location, folder, jobs):
        self.location, self.jobs, self._caches = location, jobs, queue.Queue()
        for job in range(jobs):
            self._caches.put(folder / str(job))

    def run(self, tasks, mutant=None):
        cache = self._caches.get()
        try:
            return results_of(tasks, self.location, cache, mutant)
        finally:
            self._caches.put(cache)

    def map(self, function, items):
        with ThreadPoolExecutor(self.jobs) as threads:
            return list(threads.map(function, items))


class Survey:
    """Which kernels each built-in case launches. Only a case that passes as it is can catch a mutant."""

    def __init__(self, pool, pattern, is_warm=True):
        """If it `is_warm`, each case brings to a mutant the digests that it has verified here."""
        suites = (sources for name, sources in BUILT_IN.items() if name != "large")
        entries = [entry for suite in suites for source in suite() for entry in source]
        self.cases = {entry.case.id for entry in entries}
        tasks = {e.case.id: Task(e.case.id, e.data) for e in entries if re.search(pattern, e.case.id)}
        listed, size = (
            list(tasks.values()),
            1 + len(tasks) // (1 if pool.jobs == 1 else 4 * pool.jobs),
        )

        def run_all(some):
            results = []
            while len(results) < len(some):
                results += pool.run(some[len(results) :])
            return results

        parts = pool.map(run_all, [listed[first : first + size] for first in range(0, len(listed), size)])
        results = [result for part in parts for result in part]
        for result in results:
            if result.outcome not in (Outcome.PASS, Outcome.UNSUPPORTED):
                print(f"without a mutant, {result.outcome}: {result.case}: {result.message}")
        print(f"{len(results)} cases without a mutant: {dict(Counter(str(r.outcome) for r in results))}")
        self._uses = {
            tasks[result.case]._replace(
                seconds=result.seconds, verified=result.verified if is_warm else ()
            ): result.kernels
            for result in results
        }
        kernels = {kernel for result in results for kernel in result.kernels}
        self._reach = {(program, entry): reach_of(program.source(), entry) for program, entry in kernels}
        self._holds = {kernel: set(places_of(kernel[0].source())) for kernel in kernels}

    def tasks_for(self, mutant):
        """Those that share words with the line come first, and those that share programs stay together."""
        touched = {kernel for kernel, reach in self._reach.items() if mutant.place in reach}
        # What no kernel reaches must still be seen to compile.
        touched = touched or set([held for held, held in self._holds.items() if mutant.place in held][:1])
        words, groups = _words(mutant.right), defaultdict(list)
        for action, kernels in self._uses.items():
            if kernels & touched:
                rank = (
                    action.seconds > _SLOW,
                    -len(words & _words(action.case)),
                    len(kernels),
                    action.seconds,
                )
                groups[rank[0], kernels & touched].append((rank, action))
        return [action for group in sorted(map(sorted, groups.values())) for _, action in group]


def _words(text):
    return set(re.findall(r"[a-z][a-z0-9]+", text.lower()))


class Log:
    """The results so far, of the mutants that today's sources still have. One may have several."""

    def __init__(self, path):
        self._path, self.first, self.last = path, {}, {}
        self._known = {mutant.id for mutant in mutants()}
        for line in path.read_text().splitlines() if path.exists() else ():
            if line.endswith("}"):  # Its writer may have been killed.
                self._keep(json.loads(line))

    def _keep(self, record):
        if record["format"] != FORMAT:
            raise SystemExit(f"{self._path} has the format {record['format']}, and this reads {FORMAT}")
        if record["id"] in self._known:
            self.first.setdefault(record["id"], record)
            self.last[record["id"]] = record

    def add(self, record):
        self._keep(record)
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps(record)}")

    def having(self, *verdicts):
        return [record for record in list(self.last.values()) if record["verdict"] in verdicts]


def judge(mutant, survey, pool):
    started, results = time.monotonic(), pool.run(survey.tasks_for(mutant), mutant)
    last = results[-1] if results else None
    if not last or last.outcome in (Outcome.PASS, Outcome.UNSUPPORTED):
        found = {"verdict": "survived"}
    else:
        verdict = "unbuilt" if last.outcome == "unbuilt" else "caught"
        found = {"verdict": verdict, "case": last.case, "outcome": last.outcome, "message": last.message}
    facts = pool.location.facts
    cost = {"cases": len(results), "seconds": round(time.monotonic() - started, 1)}
    return {"format": FORMAT, **mutant._asdict(), **found, "on": f"{facts.stack} {facts.driver}", **cost}


def reasons():
    """Why each of some mutants cannot change a result, by its id."""
    labels = tomllib.loads(EQUIVALENTS.read_text())
    return {name: label["reason"] for label in labels.get("equivalent", ()) for name in label["mutants"]}


def report(log):
    equivalent, built = reasons(), log.having("caught", "survived")
    survivors = sorted(log.having("survived"), key=lambda record: (record["file"], record["number"]))
    for record in survivors:
        if record["id"] not in equivalent:
            print(f"{record['id']} {record['file']}:{record['number']}, after {record['cases']} cases")
            print(f"  - {record['right'].strip()}\n  + {record['wrong'].strip()}")
    for record in log.having("caught"):
        if record["id"] in equivalent:
            print(f"{record['id']} is labelled equivalent, but {record['case']} caught it")
    same = sum(record["id"] in equivalent for record in survivors)
    print(f"{len(built)} mutants in {len({r['file'] for r in built})} files compile; {same} are equivalent")
    for title, records in (("first pass", log.first), ("now", log.last)):
        caught = [records[record["id"]] for record in built if records[record["id"]]["verdict"] == "caught"]
        how = dict(Counter(f"{record['outcome']} on {record['on']}" for record in caught))
        share = len(caught) / max(1, len(built) - same)
        print(f"{title}: {len(caught)} of {len(built) - same}, {share:.1%}: {how}")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--count", type=int, default=600, help="of mutants that compile; 0 only reports")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--survivors",
        action="store_true",
        help="run again those without a reason, and those whose case has gone",
    )
    parser.add_argument("--recheck", action="store_true", help="without the digests of the unchanged kernels")
    parser.add_argument("--unlike", type=Path, help="leave out the mutants of these earlier results")
    parser.add_argument("--only", default="", help="a regular expression for a mutant's file or id")
    parser.add_argument("--cases", default="", help="a regular expression for the ids of the cases to use")
    parser.add_argument("--caches", type=Path, help="a folder in which to keep compiled programs")
    return parser.parse_args()


def run(given, log, caches):
    units = all_units(discover().result())
    if not (wanted := matching(list(units), given.device)):
        raise SystemExit(f"there is no device '{given.device}'")
    pool = Pool(units[wanted[0]], caches, given.jobs)
    survey, order = Survey(pool, given.cases, not given.recheck), in_order(mutants(), given.seed)
    if given.survivors:
        names = {record["id"] for record in log.having("survived")} - reasons().keys()
        names |= {record["id"] for record in log.having("caught") if record["case"] not in survey.cases}
    else:
        earlier = Log(given.unlike).last if given.unlike else {}
        names = {mutant.id for mutant in order} - log.last.keys() - earlier.keys()

    def attempt(mutant):
        if given.survivors or len(log.having("caught", "survived")) < given.count:
            log.add(judge(mutant, survey, pool))

    pool.map(
        attempt,
        [mutant for mutant in order if mutant.id in names and re.search(given.only, mutant.file + mutant.id)],
    )


def main():
    given = arguments()
    log = Log(given.results)
    if given.count:
        with tempfile.TemporaryDirectory() as folder:
            run(given, log, given.caches or Path(folder))
    report(log)


if __name__ == "__main__":
    main()
