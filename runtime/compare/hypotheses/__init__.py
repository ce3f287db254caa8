"""Possible causes of a divergence. Each module yields hypotheses, which `causes.py` tests."""
