"""Codebooks: k-means and its relatives, learning vector quantization, and Kohonen maps."""
