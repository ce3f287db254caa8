"""Legacy layer types of neural networks: convolutions, pooling, activations, detection."""
