"""Makes a smaller model of a model: between given layers, or for as long as it fails."""
