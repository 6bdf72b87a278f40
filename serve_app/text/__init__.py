"""From text as it arrives to chunks that a model can speak."""
