"""The file formats. Only this package knows which one a model has; others ask what it can do."""
