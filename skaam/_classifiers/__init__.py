"""The parts of the classifiers in `skaam.classification`."""
