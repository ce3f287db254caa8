"""The independent sources of expected values."""
