"""The search of `clfarm tune` for the fastest correct kernels."""
