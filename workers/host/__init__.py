"""Finds a host's devices, and keeps a unit worker running for each of them."""
