"""Checks of a model's speech and speed, as a client hears them."""
