"""Estimators that turn found landmarks into features."""
