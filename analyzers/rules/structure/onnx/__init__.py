"""Faults that only an ONNX graph can have."""
