"""The LM stage: text and a reference clip in, speech tokens out."""
