"""What to compute, with no word on how. This is all that references may see of `kernels`.

`operation` has the base class, and `registry` lists the modules that define operations.
"""
