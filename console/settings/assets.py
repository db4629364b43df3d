"""Where the pages' styles and scripts come from. Libraries come from their Python packages, never another host."""

from importlib.resources import files
from pathlib import Path

ASSET_APPS = ["django_htmx", "bootstrap", "django_ace"]

_package = Path(__file__).parent.parent

STATICFILES_DIRS = [
    # A wheel holds static/ inside the package; a checkout holds it alongside.
    _package / "static" if (_package / "static").is_dir() else _package.parent / "static",
    ("plotly", str(files("plotly") / "package_data")),
]
