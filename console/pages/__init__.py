"""The frame that every page shares, the home page and the error pages."""
