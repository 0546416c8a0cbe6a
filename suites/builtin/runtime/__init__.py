"""The built-in `runtime` suite: devices, buffers and the loss, and in perf mode what a device can do."""
