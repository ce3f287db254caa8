"""What a profile on a real engine shows to cost time."""
