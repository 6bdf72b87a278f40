"""Qwen3-TTS 12Hz: the talker on vLLM; the code predictor and the codec on torch alone."""
