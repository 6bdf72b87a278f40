"""Tags that say how words are read."""
