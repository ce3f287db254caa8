"""Applies edits to a TensorFlow graph."""
