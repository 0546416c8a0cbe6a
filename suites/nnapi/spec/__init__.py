"""The vocabulary of specs, and its expansion into tests."""
