"""Legacy layer types that move, combine or reduce the elements of tensors."""
