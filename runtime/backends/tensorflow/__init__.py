"""Runs TensorFlow graphs in TensorFlow."""
