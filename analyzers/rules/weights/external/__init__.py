"""The data files of an ONNX model."""
