"""What the families that run on torch share. It needs only torch and NumPy, but for vLLM."""
