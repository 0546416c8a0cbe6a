"""A git repository of a pack, to bisect."""

import json
import subprocess

from tests.support.packs import SOURCE, write_pack

CASE = "benchdnn/current/matmul/f32/{0}x{0}:{0}x{0}"


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


def repository(folder, first_bad, change, count=64):
    """Each commit changes the kernel. One in seven does not compile."""
    write_pack(folder)
    git(folder, "init", "--quiet")
    for number in range(count):
        source = SOURCE.replace(*change) if number >= first_bad else SOURCE
        mistake = "#error unfinished\n" if number % 7 == 4 else ""
        (folder / "mine.cl").write_text(f"{mistake}// Revision {number}.\n{source}")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--message", f"Revision {number}")
    return git(folder, "rev-list", "--reverse", "HEAD").split()


def bisected(clfarm, commits, size, *options):
    ends = ("--good", commits[0], "--bad", "HEAD")
    return json.loads(
        clfarm("bisect", CASE.format(size), "--kernels", "pack", *ends, *options, "--json").stdout
    )
