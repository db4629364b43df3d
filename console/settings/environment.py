"""What several groups of settings read from the environment."""

import environ

from console.folder import data_folder

env = environ.Env()

DATA_FOLDER = data_folder()
PUBLIC_URL: str = env.str("WEIGHBRIDGE_URL", "").rstrip("/")
OIDC_ISSUER: str = env.str("OIDC_ISSUER", "")
