"""Verifies a change to a model by running it before and after."""
