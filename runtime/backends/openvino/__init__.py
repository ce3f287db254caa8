"""Runs models in real OpenVINO."""
