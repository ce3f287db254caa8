"""Lowers source layers to core ops and infers their shapes."""
