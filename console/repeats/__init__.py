"""Idempotency: a request that is sent again acts only once."""
