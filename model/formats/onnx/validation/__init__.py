"""What ONNX's schemas ask of a node."""
