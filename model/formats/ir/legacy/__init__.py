"""The meaning of IR v2 to v7: each family of layers, lowered to core ops."""
