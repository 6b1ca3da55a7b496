"""Figures, sliders and listings. They take results, and train nothing."""
