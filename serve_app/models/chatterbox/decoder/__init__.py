"""Speech tokens to samples, in overlapping windows."""
