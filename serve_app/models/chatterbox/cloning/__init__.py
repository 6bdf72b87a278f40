"""A clip to a voice. It runs on the CPU in float32, so every replica finds the same one."""
