"""Measures on a real engine where the time of an inference goes."""
