"""The trials of `clfarm tune`: cases that check and time given variants of kernels."""
