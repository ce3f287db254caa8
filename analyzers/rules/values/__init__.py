"""Rules on models that load and run, and give wrong values."""
