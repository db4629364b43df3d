"""Tags for the pages of changes, and for what other pages show of them."""
