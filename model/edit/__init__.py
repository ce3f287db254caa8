"""Changes to a model, stated once for every format."""
