"""The OpenCL runtime. Import it only in a disposable process: a driver can crash or hang at any call."""
