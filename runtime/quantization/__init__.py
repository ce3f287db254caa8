"""Finds which quantizers harm a model's outputs, and why."""
