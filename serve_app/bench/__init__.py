"""Loads a speech server, ours or another, and measures what its listeners would hear."""
