"""clfarm's own kernels: a module or a folder for each family of the registry.

A family lists its kernels in KERNELS, or declares them in a kernels.toml as any pack does, or both. `steps`,
`tuned` and `matrix` are no families: they have the parts from which the others' kernels are built.
"""
