"""Real and simulated data for examples, all available offline."""
