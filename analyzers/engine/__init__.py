"""Runs rules and turns what they report into findings."""
