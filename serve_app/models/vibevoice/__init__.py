"""VibeVoice-Realtime: a Qwen2 in two stacks, a diffusion head, and a causal decoder."""
