"""Rules on shapes that do not fit."""
