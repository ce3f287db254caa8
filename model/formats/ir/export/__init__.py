"""Writes a new IR v11 file from a model or a part of it: `irlens upgrade` and `irlens cut`."""
