"""Decides on and makes every write to the disk."""
