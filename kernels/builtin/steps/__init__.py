"""The steps from which the general kernels are built.

They share a few programs, whatever the sizes and types.
"""
