"""Carries bounds through the numpy expression of a Python test."""
