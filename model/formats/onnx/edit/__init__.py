"""Applies edits to an ONNX model."""
