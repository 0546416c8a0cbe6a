"""Programs for the tests of --program."""

import fcntl
import json
from pathlib import Path

import pytest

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
