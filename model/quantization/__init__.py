"""The quantizers of a model, in the same terms for every format."""
