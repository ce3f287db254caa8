"""Applies fixes in memory and has them verified."""
