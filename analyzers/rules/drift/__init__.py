"""Rules on where two compared models diverge."""
