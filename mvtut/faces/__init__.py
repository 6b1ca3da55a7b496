"""Faces: a deep gated MRF that fills in occlusions and reads expressions."""
