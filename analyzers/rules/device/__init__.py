"""Rules on what a device refuses or gets wrong."""
