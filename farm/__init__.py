"""clfarm: test neural-network kernels across a farm of OpenCL devices."""

__version__ = "0.1.0"
