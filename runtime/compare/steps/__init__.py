"""Compares two models over several steps, and finds the step at which they part."""
