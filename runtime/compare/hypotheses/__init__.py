"""Guesses at why a region differs. Each module yields trials, and `blame/causes.py` runs them."""
