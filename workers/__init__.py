"""Runs batches of trials on devices, and survives crashes of kernels, drivers and servers."""
