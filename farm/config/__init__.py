"""Reads what users write: options, plans, expectations and a worker's configuration."""
