"""Prints a comparison."""
