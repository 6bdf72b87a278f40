"""Spans, metrics and logs. Until `start` is called, as in a command, they go nowhere."""
