"""Scripts that measure what a device takes."""
