"""`clfarm tune`: the search for the fastest right kernels, and where its findings are kept."""
