"""The layers of neural networks: convolutions, pooling, normalization, attention."""
