"""The HTTP port, and what the doors on it share."""
