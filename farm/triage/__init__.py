"""Finds the causes of red results: groups them, shrinks them and reproduces them."""
