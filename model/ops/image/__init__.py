"""Resizing, sampling and colour conversion of images."""
