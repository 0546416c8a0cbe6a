"""`clfarm triage -i`: from the matrix down to one mismatch, with the keyboard."""

from farm.console.browser.app import Actions, ActionUpdate, Browser

__all__ = ["ActionUpdate", "Actions", "Browser"]
