"""Samples to the bytes that a client asked for."""
