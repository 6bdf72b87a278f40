"""A transformer as "embeddings in, hidden state out", with a paged KV cache."""
