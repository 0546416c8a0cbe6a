"""Moves batches, reports and heartbeats between machines, over Celery and Redis."""
