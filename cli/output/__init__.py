"""Prints results: for the terminal, for CI services and as an HTML page."""
