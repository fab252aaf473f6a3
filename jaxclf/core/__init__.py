"""What every model is made of: batches, states, loops and shared algebra."""

from jaxclf.core import decisions

__all__ = ["decisions"]
