"""Reads the commands and their options from `clfarm --help`."""

import re


def in_this_process(*words):
    """A hundred times as fast as starting the command."""
    from typer.testing import CliRunner

    from farm.cli.main import app

    return CliRunner().invoke(app, words).output


def commands(clfarm, *command):
    """Gives each command's words, and its options. `clfarm` runs the command and gives its output."""
    text, _, listing = clfarm(*command, "--help").partition("\nCommands:\n")
    yield command, _options(text.partition("\nOptions:\n")[2])
    for name in re.findall(r"(?m)^  ([a-z][a-z-]*) ", listing.partition("\n\n")[0]):
        yield from commands(clfarm, *command, name)


def _options(text):
    """Each flag with its description. That has no white space, since each command wraps it in its own way."""
    entries = re.findall(r"(?m)^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)(.*(?:\n   .*)*)", text)
    return {flag: "".join(rest.split()) for flags, rest in entries for flag in re.findall(r"-[\w-]+", flags)}
