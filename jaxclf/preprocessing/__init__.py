"""Transformers that prepare columns for a model."""
