"""Batch files and command lines of benchdnn, the test driver of oneDNN. See docs/reference/benchdnn.md."""
