"""Rules on what ties a model to one batch size."""
