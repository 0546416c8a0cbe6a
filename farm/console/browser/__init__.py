"""`clfarm triage -i`: from the matrix down to one mismatch, with the keyboard."""

from farm.console.browser.app import Actions, Browser, News

__all__ = ["Actions", "Browser", "News"]
