"""Measures what the NPU compiler takes."""
