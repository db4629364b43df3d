"""Encrypting what the database holds, under keys derived from `SECRET_KEY`."""

import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.utils.crypto import salted_hmac

NONCE_BYTES = 12


class Cipher:
    """AES-GCM with a key for one purpose and one subject. The ciphertext begins with its nonce."""

    def __init__(self, purpose: str, subject: str) -> None:
        self._aes = AESGCM(salted_hmac(purpose, subject, algorithm="sha256").digest())

    def encrypt(self, plain: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, None)

    def decrypt(self, stored: bytes) -> bytes:
        """Raises `InvalidTag` if the data was encrypted under another key."""
        return self._aes.decrypt(stored[:NONCE_BYTES], stored[NONCE_BYTES:], None)
