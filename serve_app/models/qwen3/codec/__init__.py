"""The codec: frames to samples for the decoder stage, and a clip to frames for a clone."""
