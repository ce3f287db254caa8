"""Applies edits to IR text and appends to its weights."""
