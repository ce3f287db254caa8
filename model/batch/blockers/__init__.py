"""The kinds of layer that tie a model to one batch size, each with its fix."""
