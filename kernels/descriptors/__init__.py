"""What to compute, with no word on how. This is all that references may see of `kernels`."""
