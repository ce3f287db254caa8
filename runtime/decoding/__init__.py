"""Runs a model for several steps: it carries the cache over, and decodes greedily."""
