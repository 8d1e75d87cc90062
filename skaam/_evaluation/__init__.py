"""`evaluate` and its report, and the training that the commands share with it."""
