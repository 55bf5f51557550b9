"""Device steps that any algorithm can add to its own."""
