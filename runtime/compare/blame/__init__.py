"""Traces a wrong output to the layer and the cause behind it."""
