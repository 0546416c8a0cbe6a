"""Follows each tutorial as a reader would. docs/contributing.md says how a page marks its steps."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from farm.local.private_server import find_server
from tests.support.command import wait_for

ROOT = Path(__file__).parents[2]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))

# A fenced block, and the last line of text before it.
BLOCK = re.compile(r"^(?P<lead>.*)\n+```(?P<language>\w*)\n(?P<body>(?s:.*?))^```$", re.MULTILINE)

# What differs between machines and runs: the page's text for it, and what may stand in its place.
VARYING = {
    r"\.\.\.": r".*",
    r"\d{6}-\d{4}-\w{4}": r"\d{6}-\d{4}-\w{4}",
    r"\w+:pocl-intel-xeon-processor:0(?: cpu)?": r"\S+:\d+(?: \w+)?",
    r"Intel Xeon Processor \(pocl\)|pocl 7\.1": r".+",
    r"[\d.]+ [mµ]?s\b": r"[\d.:]+(?: [mµ]?s)?",
    r"-?\d+\.\d+(?:e-\d+)?|\d+%": r"\S+",
}


def line_pattern(shown):
    pieces = re.split(f"({'|'.join(VARYING)})", " ".join(shown.split()))
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [
        next(pattern for written, pattern in VARYING.items() if re.fullmatch(written, piece))
        for piece in pieces[1::2]
    ]
    return "".join(pieces)


def first_missing(shown, printed):
    """The first line of the page that the command did not print, in the page's order."""
    remaining = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "...") and not any(
            re.fullmatch(line_pattern(line), r) for r in remaining
        ):
            return line
    return None


class Shell:
    """One bash for a whole tutorial, so that variables and background jobs last."""

    END = "the command ended with"

    def __init__(self, folder, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._bash = subprocess.Popen(
            ["bash"], cwd=folder, env=environment, encoding="utf-8", start_new_session=True, **pipes
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()

    def run(self, command):
        self._bash.stdin.write(f"{{ {command}\n}} < /dev/null; echo {self.END} $?\n")
        self._bash.stdin.flush()
        printed = ""
        for line in self._bash.stdout:
            if line.startswith(self.END):
                return int(line.removeprefix(self.END)), printed
            printed += line
        raise AssertionError(f"the shell ended during `{command}`:\n{printed}")


def type_command(shell, command, shown, note):
    if note == "repeat until it matches":
        wait_for(lambda: not first_missing(shown, shell.run(command)[1]), f"`{command}` to print\n{shown}")
        return
    status, printed = shell.run(command)
    assert status == (1 if note == "exits 1" else 0), f"{command}\n{printed}"
    if note != "any output":
        assert first_missing(shown, printed) is None, f"{command}\n{printed}"


def apply_diff(path, diff):
    before, after = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if not line.startswith(other))
        for other in "+-"
    )
    text = path.read_text()
    assert text.count(before) == 1
    path.write_text(text.replace(before, after))


@pytest.fixture
def shell(clfarm, tmp_path):
    """Has the installed `clfarm`, and this machine's server under the name that the pages use."""
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "redis-server").write_text(f'#!/bin/sh\nLC_ALL=C exec {shlex.quote(find_server())} "$@"\n')
    (tools / "redis-server").chmod(0o755)
    path = os.pathsep.join((str(tools), str(Path(sys.executable).parent), os.environ["PATH"]))
    with Shell(tmp_path, clfarm.environment | {"PATH": path, "CHECKOUT": str(ROOT)}) as shell:
        yield shell


def follow(page, shell, clfarm):
    commands = 0
    for lead, language, body in BLOCK.findall(page.read_text("utf-8")):
        if saved := re.search(r"Save this as `(.+)`:$", lead):
            clfarm.write(saved[1], body)
        elif changed := re.search(r"Make this change in `(.+)`:$", lead):
            apply_diff(clfarm.folder / changed[1], body)
        else:
            assert language == "console", f"the block after {lead!r} is not a step that this test can follow"
            note = re.fullmatch(r"<!-- test: (.+) -->", lead)
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                type_command(shell, command, shown, note and note[1])
                commands += 1
    assert commands


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_page(page, shell, clfarm):
    follow(page, shell, clfarm)


@pytest.mark.long
def test_an_operation_is_added_in_four_files_and_one_line(shell, clfarm):
    def sources(root):
        paths = (path for package in ("kernels", "suites") for path in (root / package).rglob("*"))
        return {
            path.relative_to(root): path.read_text()
            for path in paths
            if path.is_file() and path.suffix != ".pyc"
        }

    for package in ("kernels", "suites"):
        shutil.copytree(ROOT / package, clfarm.folder / package)
    shell.run(f"export PYTHONPATH={shlex.quote(str(clfarm.folder))}")
    follow(ROOT / "docs/adding-an-operation.md", shell, clfarm)
    before, after = sources(ROOT), sources(clfarm.folder)
    assert len(after.keys() - before.keys()) == 4
    changed = {
        str(path): after[path].count("\n") - text.count("\n")
        for path, text in before.items()
        if after[path] != text
    }
    assert changed == {"kernels/descriptors/registry.py": 1}


def test_only_what_varies_may_differ_from_the_page():
    shown = "only where: K % 4 != 0\n...\nRun 261229-1027-j9px is red: 3 fail in 5.1 s"
    printed = "only  where: K % 4 != 0\nmore\nRun 270101-0000-abcd is red: 3 fail in 12.0 s"
    assert first_missing(shown, printed) is None
    assert first_missing(shown, printed.replace("K % 4", "K % 8")) == "only where: K % 4 != 0"
    assert first_missing(shown, printed.replace("3 fail", "2 fail")).startswith("Run")
    assert first_missing(shown, "\n".join(reversed(printed.splitlines()))).startswith("Run")


def test_the_readme_opens_with_the_first_tutorials_example():
    readme, tutorial = (
        (ROOT / page).read_text("utf-8") for page in ("README.md", "docs/tutorials/first-test.md")
    )
    (_, _, code), (_, _, commands), *_ = BLOCK.findall(readme)
    assert code in tutorial
    assert first_missing(commands, tutorial) is None
