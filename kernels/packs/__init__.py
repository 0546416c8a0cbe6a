"""Kernel packs: folders of OpenCL sources, and of manifests that declare their kernels."""
