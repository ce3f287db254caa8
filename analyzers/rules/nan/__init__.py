"""Rules on NaN and Inf."""
