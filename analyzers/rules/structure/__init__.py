"""Rules on whether a file can be read and its layers are well formed."""
