"""Makes a quantized model agree with its source, by the mildest change that does it."""
