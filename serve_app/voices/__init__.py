"""Voices that users register from a clip."""
