"""Speech encoders, which turn a chunk of speech into named embeddings."""
