"""Computing on a device: operation descriptors, devices, the OpenCL runtime, kernels and their selector."""
