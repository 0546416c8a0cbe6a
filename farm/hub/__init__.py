"""What the machines of a shared farm do for each other: history, detached runs and sweeps."""
