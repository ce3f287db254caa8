"""Caffe's layer types in core ops."""
