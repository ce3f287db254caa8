"""Rules on the files that hold a model's weights."""
