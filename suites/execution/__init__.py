"""Runs an operation on a device: fill, run, check, time."""
