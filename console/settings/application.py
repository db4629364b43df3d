"""Apps, middleware, templates, static files, the API and logging."""

from importlib.metadata import version
from importlib.resources import files
from logging import LogRecord
from pathlib import Path

import django_stubs_ext

from console.settings.environment import PUBLIC_URL as PUBLIC_URL

django_stubs_ext.monkeypatch()
_package = Path(__file__).resolve().parents[1]

INSTALLED_APPS = [
    "console.audit",
    "console.accounts",
    "console.repeats",
    "console.work",
    "console.profiles",
    "console.clusters",
    "console.scenarios",
    "console.drafts",
    "console.runs",
    "console.rehearsals",
    "console.advice",
    "console.studies",
    "console.rollouts",
    "console.examples",
    "console.server",
    "console.pages",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "csp",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "django_htmx",
    "bootstrap",
    "django_ace",
]

MIDDLEWARE = [
    "console.server.health.health_middleware",
    "console.server.error_responses.api_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "console.server.rate_limit.rate_middleware",
    # Every view needs a signed-in user, unless it is marked `login_not_required`.
    "console.accounts.middleware.SignInMiddleware",
    "console.repeats.middleware.RepeatMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
    "console.profiles.middleware.masking_middleware",
    "console.pages.middleware.not_allowed_middleware",
]

ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_package.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Static files are served from the packages that hold them, so there is nothing to collect.
STATIC_URL = "/static/"
STATICFILES_DIRS = [_package.parent / "static", ("plotly", str(files("plotly") / "package_data"))]
WHITENOISE_USE_FINDERS = True
# A wheel holds static/ and templates/ inside console.pages, where Django finds them without the checkout's folders.
SILENCED_SYSTEM_CHECKS = ["staticfiles.W004"]

TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["api.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "api.pagination.Paging",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "api.errors.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Weighbridge",
    "VERSION": version("weighbridge"),
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": ["api.structs.add_components"],
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}


def _is_not_probe(record: LogRecord) -> bool:
    """A 503 is a normal response to a health probe, so it is not logged as an error."""
    return getattr(getattr(record, "request", None), "path", "") not in ("/healthz", "/readyz")


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["no_probes"]}},
    "filters": {"no_probes": {"()": "django.utils.log.CallbackFilter", "callback": _is_not_probe}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
