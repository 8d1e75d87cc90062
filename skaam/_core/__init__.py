"""Arrays in, arrays out. Nothing here knows an estimator or a file."""
