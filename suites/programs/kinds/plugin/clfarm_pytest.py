"""The plugin that clfarm gives a user's pytest. It runs in their Python, and so imports nothing of clfarm.

order.json names the tests to run, and report.json gets those that were collected and their results.
"""

from __future__ import annotations

import json
import traceback
from pathlib import Path
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--clfarm-folder", help="Where clfarm has its order, and wants its report.")


def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0
    config.option.numprocesses, config.option.dist = 0, "no"  # The farm shares the tests out.
    config.pluginmanager.register(Reporter(config))


class Reporter:
    def __init__(self, config: Any) -> None:
        folder, self._config = Path(config.getoption("--clfarm-folder")), config
        order = json.loads((folder / "order.json").read_bytes())
        self._report, self._placeholders = folder / "report.json", order["placeholders"]
        self._wanted = None if order["names"] is None else {name: n for n, name in enumerate(order["names"])}
        self._collected: list[str] = []
        self._results: dict[str, dict[str, str]] = {}

    def _name(self, node_id: str) -> str:
        """With its path from the working folder, as pytest takes it on its command line."""
        node_id = str(self._config.cwd_relative_nodeid(node_id))
        for name, placeholder in self._placeholders.items():
            node_id = node_id.replace(f"'{name}'", f"'{placeholder}'")
        return node_id

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._wanted is not None:
            items[:] = [item for item in items if self._name(item.nodeid) in self._wanted]

    def pytest_collection_finish(self, session: Any) -> None:
        self._collected = [self._name(item.nodeid) for item in session.items]

    def _say(self, event: str, node_id: str) -> None:
        print(f"[clfarm] {event} {(self._wanted or {})[self._name(node_id)]}", flush=True)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._say("begins", nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._say("ends", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        """There is one for the set-up, the test and the teardown. The first failure stands."""
        name = self._name(report.nodeid)
        if self._results.get(name, {}).get("outcome") in ("fail", "error"):
            return
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            outcome, where = ("fail", "") if report.when == "call" else ("error", f"in its {report.when}: ")
            output = "\n".join([report.longreprtext, *(text for _, text in report.sections)])
            message = where + (crash.message if crash else report.longreprtext)
            self._results[name] = {"outcome": outcome, "message": message, "output": output}
        elif report.skipped:
            expected = getattr(report, "wasxfail", None)
            why = (
                f"it skipped itself: {report.longrepr[2]}"
                if expected is None
                else "it failed, as it expects to"
            )
            self._results[name] = {"outcome": "skipped", "message": why, "output": ""}
        elif report.when == "call":
            self._results.setdefault(name, {"outcome": "pass", "message": "", "output": ""})

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        """A test whose executable is missing has tested nothing."""
        result, error = self._results.get(self._name(report.nodeid)), call.excinfo.value
        files = [Path(frame.filename).name for frame in traceback.extract_tb(error.__traceback__)]
        if result and isinstance(error, FileNotFoundError) and files[-1:] == ["subprocess.py"]:
            result["outcome"] = "error"

    def pytest_sessionfinish(self) -> None:
        self._report.write_text(
            json.dumps({"version": 1, "collected": self._collected, "results": self._results})
        )
