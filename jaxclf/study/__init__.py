"""Many fits at once: splits, the batching engine, and the estimates built on it."""
