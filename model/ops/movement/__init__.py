"""Ops that move or pick elements without computing new values."""
