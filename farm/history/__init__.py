"""The history of all runs, which is an SQLite database."""

from farm.history.store import History

__all__ = ["History"]
