"""Tables and data sets."""

from jaxclf.io import datasets

__all__ = ["datasets"]
