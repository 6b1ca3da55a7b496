"""Whole images: a deep gated MRF by tiled convolution, and its rivals."""
