"""Arithmetic, reductions, linear algebra and changes of element type."""
