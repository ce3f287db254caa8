"""Writes and finds small models in each format."""
