"""Shapes: alignment, the point distribution model, schemes and errors."""
