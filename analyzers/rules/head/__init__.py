"""Rules on the heads of detectors."""
