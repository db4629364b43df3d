"""Who may sign in, from where, and what a page may load."""

from datetime import timedelta
from urllib.parse import urlsplit

from csp.constants import NONE, SELF, UNSAFE_INLINE

from console.data_folder import secret_key
from console.settings.environment import DATA_FOLDER, OIDC_ISSUER, PUBLIC_URL, boolean, comma_list, text

SECRET_KEY: str = text("SECRET_KEY") or secret_key(DATA_FOLDER)
DEBUG: bool = boolean("WEIGHBRIDGE_DEBUG")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *comma_list("WEIGHBRIDGE_HOSTS")]
TRUSTED_PROXY: str = text("WEIGHBRIDGE_PROXY")
if PUBLIC_URL:
    ALLOWED_HOSTS.append(str(urlsplit(PUBLIC_URL).hostname))
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# Cookies ignore the port, so Django's own names would clash with any other Django program on localhost.
SESSION_COOKIE_NAME = "weighbridge_session"

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Locking by the pair means that nobody can lock out a colleague, or a whole office behind one address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

OIDC_NAME: str = text("OIDC_NAME", "single sign-on") if OIDC_ISSUER else ""
"""What the sign-in page calls the provider; empty if there is none."""
OIDC_ALLOWED_GROUPS: list[str] = comma_list("OIDC_ALLOWED_GROUPS")
OIDC_ALLOWED_DOMAINS: list[str] = [domain.removeprefix("@").lower() for domain in comma_list("OIDC_ALLOWED_DOMAINS")]
OIDC_GROUPS_CLAIM: str = text("OIDC_GROUPS_CLAIM", "groups")
SOCIALACCOUNT_ONLY = True
ACCOUNT_ADAPTER = "console.accounts.oidc.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
SOCIALACCOUNT_ADAPTER = "console.accounts.oidc.Adapter"
if OIDC_ISSUER:
    _provider = {
        "provider_id": "sso",
        "name": OIDC_NAME,
        "client_id": text("OIDC_CLIENT_ID", None),
        "secret": text("OIDC_CLIENT_SECRET", None),
        "settings": {"server_url": OIDC_ISSUER, "scope": ["openid", "profile", "email", *comma_list("OIDC_SCOPES")]},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider], "OAUTH_PKCE_ENABLED": True}}

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        # Plotly writes its styles inline, and saves a chart as a picture through a blob.
        "style-src": [SELF, UNSAFE_INLINE],
        "img-src": [SELF, "data:", "blob:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
        # Browsers apply this to a form's redirects too, and a provider may redirect through any of its hosts.
        "form-action": None if OIDC_ISSUER else [SELF],
    }
}
