"""Parses IR text into layers and edges, with the position of each."""
