"""Cascaded regression."""
