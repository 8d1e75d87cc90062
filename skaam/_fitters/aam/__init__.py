"""The active appearance model."""
