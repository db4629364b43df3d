from django.db import models


class Receipt(models.Model):
    """A request that is being answered, or has been. Its contents can be decrypted only with the request itself."""

    key = models.CharField(max_length=64, primary_key=True)
    fingerprint = models.CharField(max_length=64)
    """A keyed hash of the request's method, path and body."""
    expires = models.DateTimeField(db_index=True)
    answered = models.DateTimeField(null=True)
    answer = models.BinaryField(default=b"")
    """Encrypted under the request's id, which is not stored."""
    page = models.BinaryField(null=True)
    """The page that answered a form, encrypted likewise. It may show a new token, so it is kept only briefly."""
    page_expires = models.DateTimeField(null=True, db_index=True)
    is_refused = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.key
