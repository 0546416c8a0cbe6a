"""Serves one device: takes its batches from Celery, and supervises its executors."""
