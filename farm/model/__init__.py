"""The records of a run, and the pure functions that judge and count its results."""
