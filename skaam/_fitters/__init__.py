"""Estimators that find landmarks."""
