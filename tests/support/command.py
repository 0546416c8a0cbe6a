"""Drives the real `clfarm` command, in a home of its own."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import kernels

_ENTRY = "from farm.cli.main import main; main()"


def wait_for(condition, what, seconds=90):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def read_json(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


class Clfarm:
    def __init__(self, folder, caches):
        self.folder = folder
        (folder / "home").mkdir()
        (folder / "home" / "cache").symlink_to(caches)
        self._mark = secrets.token_hex(8)
        self.environment = {**os.environ, "CLFARM_HOME": str(folder / "home"), "CLFARM_TEST_MARK": self._mark}
        self.prefix = []  # A command under which ours runs.
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.prefix, sys.executable, "-P", "-c", _ENTRY, *map(str, arguments)]
        options = {**streams, "text": True, "cwd": self.folder, "env": self.environment, **options}
        self._started.append(subprocess.Popen(command, **options))
        return self._started[-1]

    def __call__(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def finish(self, process, status=0):
        stdout, stderr = process.communicate(timeout=300)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, f"{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def results(self, *arguments, status=0):
        self("run", *arguments, "--json", "results.json", status=status)
        return read_json(self.folder / "results.json")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def plant(self, file, right, wrong):
        """From now on the command uses a copy of the kernels, in which `file` has a fault."""
        overlay = self.folder / "overlay"
        if not overlay.exists():
            shutil.copytree(Path(kernels.__file__).parent, overlay / "kernels")
            paths = [str(overlay), *filter(None, [os.environ.get("PYTHONPATH")])]
            self.environment["PYTHONPATH"] = os.pathsep.join(paths)
        source = (overlay / "kernels" / file).read_text()
        assert right in source
        (overlay / "kernels" / file).write_text(source.replace(right, wrong, 1))

    def processes(self, word=""):
        """The ids of the living descendants of our commands that have `word` in their arguments."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                arguments = (folder / "cmdline").read_bytes()
                # A server overwrites its environment with its title, but its working folder tells.
                ours = self._mark.encode() in (folder / "environ").read_bytes()
                ours = ours or str((folder / "cwd").readlink()).startswith(
                    self.environment.get("TMPDIR", "\0")
                )
                if ours and arguments and word.encode() in arguments:
                    found.append(int(folder.name))
        return found
