"""Has a real engine load a model, and finds the layer that it fails on."""
