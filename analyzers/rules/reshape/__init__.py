"""Rules on Reshapes and Transposes that are needless or wrong."""
