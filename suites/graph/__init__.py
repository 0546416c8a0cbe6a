"""For sources that bring graphs of dense tensors: lowers their nodes to operations, and runs them in turn."""
