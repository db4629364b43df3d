"""A request that is sent again acts once."""
