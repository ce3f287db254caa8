"""Compares two runs tensor by tensor: where they diverge, and why."""
