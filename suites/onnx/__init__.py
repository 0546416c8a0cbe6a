"""ONNX's node tests, and the layers of a user's model. Only `reading` needs the onnx package."""
