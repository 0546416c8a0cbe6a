"""This machine: what it has, what it lacks, and the private farm that a run makes of it."""
