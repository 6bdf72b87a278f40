"""The hub: text in, through the two stages, audio out."""
