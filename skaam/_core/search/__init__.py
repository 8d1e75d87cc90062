"""The inner loops of the fitters' searches."""
