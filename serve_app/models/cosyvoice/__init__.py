"""CosyVoice 2 and 3: a Qwen2 that draws speech tokens, then a flow and a vocoder."""
