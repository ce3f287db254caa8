"""Finds the tensors that correspond on the two sides of a comparison."""
