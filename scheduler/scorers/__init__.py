"""One rule a file: what these nodes score for this pod."""
