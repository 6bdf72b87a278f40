"""`firstword-gpu-check`: checks and times Qwen3-TTS on a machine with only torch and NumPy."""
