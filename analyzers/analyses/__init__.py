"""What several rules need to know about a model or a run."""
