"""For sources with graphs of dense tensors: lowers their nodes to operations, and runs them in order."""
