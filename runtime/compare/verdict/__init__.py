"""Decides at the outputs whether two sides agree."""
