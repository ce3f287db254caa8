"""The model's data: documents, graphs, shapes and weights, alike for every format."""
