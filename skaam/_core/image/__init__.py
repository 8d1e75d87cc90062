"""Pixels: sampling, warping, and what is measured on them."""
