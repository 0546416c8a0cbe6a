"""clfarm's own kernels: a module or a folder for each family of the registry.

A family lists its kernels in KERNELS, or declares them in a kernels.toml as any pack does, or both. `steps`
and `tuned` are no families: they have the parts from which the general and the tuned kernels are built.
"""
