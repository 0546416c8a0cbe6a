"""The classes and functions that specs use, and the expansion of a spec into tests."""
