"""The discriminative appearance model on region covariances."""
