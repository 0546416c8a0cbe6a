"""Where clfarm keeps things."""

import os
from pathlib import Path

import platformdirs


def _home() -> Path | None:
    home = os.environ.get("CLFARM_HOME")
    return Path(home).expanduser().absolute() if home else None


def history_file() -> Path:
    return (_home() or platformdirs.user_data_path("clfarm")) / "history.sqlite"


def tunings_file() -> Path:
    return history_file().with_name("tunings.jsonl")


def units_file() -> Path:
    return history_file().with_name("units.json")


def web_token_file() -> Path:
    return history_file().with_name("web.token")


def reports() -> Path:
    """Return the folder in which each sweep leaves its report."""
    return history_file().with_name("reports")


def order_backups() -> Path:
    """Return the folder in which `clfarm serve` keeps each farm's schedules and orders."""
    return history_file().with_name("schedules")


def caches() -> Path:
    return home / "cache" if (home := _home()) else platformdirs.user_cache_path("clfarm")


def tools() -> Path:
    """The conda prefix that `clfarm setup` fills. CLFARM_HOME does not move it."""
    return platformdirs.user_data_path("clfarm") / "tools"
