"""The memory of all runs, in SQLite."""

from farm.history.store import History

__all__ = ["History"]
