"""Turns a GraphDef into source layers, and into the program that TensorFlow runs."""
