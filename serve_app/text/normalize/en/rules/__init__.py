"""Readings that depend on the neighbouring words, one file for each kind."""
