"""Gets the build that a run brings onto a worker, and finds the unit under its driver."""
