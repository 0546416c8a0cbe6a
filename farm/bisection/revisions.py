"""What can be bisected: the commits of a git repository, or a list of builds."""

import itertools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from farm.model.request import Request
from kernels.errors import FarmError, InputError
from suites.programs.messages import with_cause
from workers import processes

_MOST_COMMITS = 50_000


class Unbuildable(FarmError):
    """The revision cannot be tried."""


class Revisions(Protocol):
    good: str
    parents: dict[str, list[str]]  # As for `Search`.

    def request_at(self, revision: str) -> Request:
        """Get the revision ready. Raises `Unbuildable`."""

    def title(self, revision: str) -> str: ...


class Builds:
    """Each takes the place of `--build` for a program, and else of `--icd`."""

    def __init__(self, paths: Sequence[Path], request: Request) -> None:
        names, self._request = [str(path.absolute()) for path in paths], request
        if len(set(names)) < max(2, len(names)):
            raise InputError("--built takes two or more different builds, from the good one to the bad one")
        if missing := [path for path in paths if not path.exists()]:
            raise InputError(f"--built {missing[0]}: no such file or folder")
        self.good, self.parents = names[0], {name: [parent] for parent, name in itertools.pairwise(names)}

    def request_at(self, revision: str) -> Request:
        is_driver = not self._request.program or self._request.build
        return replace(self._request, icd=revision) if is_driver else replace(self._request, build=revision)

    def title(self, revision: str) -> str:
        return revision


class Commits:
    """They are checked out in a clone, so that the user's own files, index and branches stay as they are."""

    def __init__(self, good: str, bad: str, make: str | None, request: Request, clone: Path) -> None:
        self._make, self._request, self._clone = make, request, clone
        self._root = _repository_of(request, is_made=make is not None)
        self.good, last = (self._commit(name, option) for name, option in ((good, "--good"), (bad, "--bad")))
        if self.good == last or _git(self._root, "merge-base", self.good, last, may_fail=True) != self.good:
            raise InputError(f"--good {good} must be an ancestor of --bad {bad}")
        lines = _git(self._root, "rev-list", "--topo-order", "--reverse", "--parents", f"{self.good}..{last}")
        self.parents = {commit: parents for commit, *parents in map(str.split, lines.splitlines())}
        if len(self.parents) > _MOST_COMMITS:
            raise InputError(f"there are {len(self.parents):,} commits, past the limit of {_MOST_COMMITS:,}")
        _git(self._root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(clone))

    def _commit(self, name: str, option: str) -> str:
        words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if not (commit := _git(self._root, *words, may_fail=True)):
            raise InputError(f"{option} {name}: {self._root} has no such commit")
        return commit

    def title(self, revision: str) -> str:
        return _git(self._root, "show", "--no-patch", "--format=%h %s", revision)

    def request_at(self, revision: str) -> Request:
        _git(self._clone, "checkout", "--quiet", "--force", "--detach", revision)
        if self._make:
            self._build(self._make)
        request, own = self._request, self._request.own_program
        if own:
            own = replace(own, command=tuple(map(self._moved, own.command)), folder=self._moved(own.folder))
        return replace(
            request,
            kernels=tuple(map(self._moved, request.kernels)),
            tests={name: self._moved(path) for name, path in request.tests.items()},
            icd=request.icd and self._moved(request.icd),
            build=request.build and self._moved(request.build),
            own_program=own,
        )

    def _moved(self, word: str) -> str:
        """A path in the repository, as it is in the clone."""
        # Its last part may be a link that the user's own build has left, and that must not be followed.
        path = Path(os.path.realpath(Path(word).parent), Path(word).name)
        path = Path(os.path.realpath(word)) if not path.is_relative_to(self._root) else path
        is_inside = Path(word).is_absolute() and path.is_relative_to(self._root)
        return str(self._clone / path.relative_to(self._root)) if is_inside else word

    def _build(self, command: str) -> None:
        done = subprocess.run(
            command,
            shell=True,
            cwd=self._clone,
            env=processes.without_secrets(_without_repository()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode:
            ending = f"--make {processes.describe_exit(done.returncode)}"
            raise Unbuildable(with_cause(ending, done.stdout[-2000:].decode(errors="replace")))


def _repository_of(request: Request, is_made: bool) -> Path:
    """That of the pack or the test, or with `--make` that of the working folder."""
    own = [request.own_program.folder] if request.own_program else []
    paths = [*request.kernels, *request.tests.values(), *filter(None, (request.icd, request.build)), *own]
    if not paths:
        raise InputError(
            "say what changes between commits: --kernels DIR, a Python test, --icd, --build or --exec"
        )
    folders = [next(each for each in (path, *path.parents) if each.is_dir()) for path in map(Path, paths)]
    for folder in [Path.cwd()] * is_made + folders:
        if root := _git(folder, "rev-parse", "--show-toplevel", may_fail=True):
            return Path(root)
    raise InputError(f"{paths[0]} is in no git repository")


def _without_repository() -> dict[str, str]:
    """In a hook these name the user's own repository."""
    naming = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
    return {name: value for name, value in os.environ.items() if name not in naming}


def _git(folder: Path, *words: str, may_fail: bool = False) -> str:
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env=_without_repository(),
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise InputError("bisecting commits needs git, which is not installed") from None
    if done.returncode and not may_fail:
        raise FarmError(f"git {words[0]} failed: {done.stderr.strip()}")
    return "" if done.returncode else done.stdout.strip()
