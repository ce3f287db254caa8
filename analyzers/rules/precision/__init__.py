"""Rules on what goes wrong in 16-bit floats."""
