"""Reading every face of photos and videos into rows."""
