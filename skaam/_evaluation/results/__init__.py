"""What `evaluate` gives for classes, for action units and for landmarks."""
