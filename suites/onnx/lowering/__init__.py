"""From ONNX's operators to operations."""
