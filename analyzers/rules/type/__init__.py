"""Rules on element types that do not fit."""
