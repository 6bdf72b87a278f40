"""Chatterbox-Turbo: a GPT-2 that draws speech tokens, then a two-step flow and a vocoder."""
