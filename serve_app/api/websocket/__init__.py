"""Firstword's own protocol, over a WebSocket."""
