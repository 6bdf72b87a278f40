"""From speech tokens to samples, as Chatterbox and CosyVoice share it. Signals are [B, T, C]."""
