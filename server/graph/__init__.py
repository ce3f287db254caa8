"""A model as its modules: what the graph view draws, and the outline's sections."""
