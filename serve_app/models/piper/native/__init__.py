"""Runs a voice on our own vector kernels, whose C is in c/. See docs/piper.md."""
