"""Rules on quantizers: what their constants show, and what a comparison has shown."""
