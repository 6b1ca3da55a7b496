"""Generative models that survive bad input."""

__version__ = "0.1.0"
