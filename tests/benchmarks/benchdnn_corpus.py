"""Runs upstream's smoke batches and a seeded sample of each `_ci` batch, and prints a table of the outcomes.

python tests/benchmarks/benchdnn_corpus.py CORPUS/benchdnn/current [--jobs N] [--only REGEX] [RUN'S OPTION]...

A sample holds valid cases that are not exempt. Each job is a run of its own, with a share of every batch.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.lowering import exemptions
from suites.benchdnn.reader import read_file
from suites.model.source import Reading

SAMPLE, SEED = 500, 1
WHOLE = re.compile(r"_smoke$|_(lstm|gru)_ci$")
CLFARM = [sys.executable, "-P", "-c", "from farm.cli.main import main; main()"]


def is_valid(case):
    try:
        case.operation()
    except (Invalid, Unimplemented) as error:
        return isinstance(error, Unimplemented)
    return True


def chosen(batch):
    """The cases to run, and the batch's exempt share."""
    cases = [entry.case for entry in read_file(batch, Reading())]
    covered = [case for case in cases if not exemptions(case.settings)]
    if WHOLE.search(batch.name):
        return cases, 1 - len(covered) / len(cases)
    random.Random(SEED).shuffle(covered)
    valid = filter(is_valid, covered)
    return [case for case, _ in zip(valid, range(SAMPLE), strict=False)], 1 - len(covered) / len(cases)


def run_shares(samples, jobs, seconds, options, folder):
    """Each case's result, by its id."""
    runs = []
    for job in range(jobs):
        share = folder / str(job)
        for name, cases in samples.items():
            if mine := cases[job::jobs]:
                path = share / "batches" / mine[0].driver.name / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("".join(f"--reset {' '.join(case.arguments[1:])}\n" for case in mine))
        command = [*CLFARM, "run", str(share / "batches"), "--json", str(share / "results"), *options]
        environment = {**os.environ, "CLFARM_HOME": str(share / "home")}
        limit = ["timeout", "--signal=INT", str(seconds)]
        with (share / "log").open("w") as log:
            runs.append(subprocess.Popen([*limit, *command], env=environment, stdout=log, stderr=log))
    results = {}
    for job, run in enumerate(runs):
        if run.wait() not in (0, 1):
            print((folder / str(job) / "log").read_text()[-300:], file=sys.stderr)
        path = folder / str(job) / "results"
        for line in path.read_text().splitlines() if path.exists() else []:
            result = json.loads(line)
            results[result["case"].partition("#")[0]] = result
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="A pattern in the batches' names.")
    parser.add_argument("--seconds", type=int, default=0, help="Then a run is interrupted.")
    given, options = parser.parse_known_args()
    batches = sorted(given.corpus.glob("*/test_*"), key=lambda path: (path.name.endswith("_ci"), path.name))
    samples, exempt = {}, {}
    for batch in batches:
        if batch.name.endswith(("_smoke", "_ci")) and re.search(given.only, batch.name):
            samples[batch.name], exempt[batch.name] = chosen(batch)
    with tempfile.TemporaryDirectory() as folder:
        results = run_shares(samples, given.jobs, given.seconds, options, Path(folder))

    odd = defaultdict(list)
    for name, cases in samples.items():
        found = [results.get(case.id, {"outcome": "not run", "attempts": 0}) for case in cases]
        counts = Counter(
            result["outcome"] + " on a retry" * (result["attempts"] > 1 and result["outcome"] == "pass")
            for result in found
        )
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
        print(f"{name:<30}{exempt[name]:6.1%} exempt  {len(cases):5} cases: {outcomes}")
        for result in found:
            if result["outcome"] not in ("pass", "invalid", "not run"):
                odd[name, result["outcome"]].append(result)
    for some in odd.values():
        for result in some[:4]:
            print(f"{result['outcome']} {result['case']}\n    {result['message'][:200]}")


if __name__ == "__main__":
    main()
