"""Each NNAPI operation, in terms of the operations that kernels and references share."""
