"""Scores samples of finished speech, off the hot path."""
