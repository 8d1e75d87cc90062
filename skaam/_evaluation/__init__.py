"""Training and scoring models on a data set, and the report."""
