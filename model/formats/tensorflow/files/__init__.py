"""TensorFlow's file types: binary and text graphs, SavedModels and checkpoints."""
