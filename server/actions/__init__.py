"""Code actions, and the commands that carry them out."""
