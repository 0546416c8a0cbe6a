"""Tuned matrix products: four methods, and the base classes of the kernels that use them."""
