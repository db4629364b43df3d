"""Where the pages' styles and scripts come from. Libraries are served from their Python packages, never another host."""

from importlib.resources import files
from pathlib import Path

ASSET_APPS = ["django_htmx", "bootstrap"]

STATICFILES_DIRS = [
    Path(__file__).resolve().parents[2] / "static",
    ("plotly", str(files("plotly") / "package_data")),
]
