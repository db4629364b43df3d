"""The console's settings for tests and type checks, which must not touch a real data folder."""

import os
import tempfile

_folder = tempfile.TemporaryDirectory(prefix="weighbridge-")
os.environ["WEIGHBRIDGE_DATA"] = _folder.name

from console.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
