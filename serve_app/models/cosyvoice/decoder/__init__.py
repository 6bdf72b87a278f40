"""CosyVoice's decoder stage: speech tokens to mel by a flow, and mel to samples."""
