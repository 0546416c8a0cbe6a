"""The disposable process that loads OpenCL and runs cases, and the messages that it exchanges."""
