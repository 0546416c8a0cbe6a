"""Programs for the tests of --program."""

import fcntl
import json
import sys
from pathlib import Path

import pytest

from suites.benchdnn.reader import read_file
from suites.model.source import Reading
from suites.programs.batches import ProgramExpansion
from tests.support import googletest

HERE = Path(__file__).parent


def gtest_binary(caches):
    """Built once for all of xdist's processes."""
    binary = caches / "nn_tests"
    with (caches / "nn_tests.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not binary.exists() and (problem := googletest.build(HERE / "nn_tests.cpp", binary)):
            pytest.skip(problem)
    return binary


def table(name, kind, *command, **env):
    """For a worker's configuration."""
    variables = ", ".join(f"{key} = {json.dumps(str(value))}" for key, value in env.items())
    words = json.dumps(list(map(str, command)))
    return f'[programs.{name}]\nkind = "{kind}"\ncommand = {words}\nenv = {{ {variables} }}\n'


def cases_of(batch, driver=None, dialect=None):
    reading = Reading(driver, dialect, expand=ProgramExpansion)
    return [entry.case for entry in read_file(batch, reading)]


def stand_in(clfarm, answers):
    """Configures the program `dnn`. `answers` are pairs of a case and what `replay.py` is to do for it."""
    by_words = {" ".join([f"--{case.driver.name}", *case.words]): answer for case, answer in answers}
    clfarm.write("answers.json", json.dumps(by_words))
    command = [sys.executable, "-S", HERE / "replay.py", "answers.json"]
    return ["--program", "dnn", "--config", clfarm.write("w.toml", table("dnn", "benchdnn", *command))]
