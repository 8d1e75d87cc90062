"""From a photo to a start, and from a fit to trust: detection, placement, start, confidence and tracking."""
