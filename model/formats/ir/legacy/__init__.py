"""Lowers the layers of IR v2 to v7 to core ops."""
