"""The settings that belong to the pages: templates, static files and their middleware."""

from importlib.util import find_spec
from pathlib import Path

# A wheel carries templates and static files inside the package; a checkout has them beside it.
_package = Path(__file__).parents[1]
ASSETS = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
_plotly = find_spec("plotly")
assert _plotly and _plotly.origin
STATICFILES_DIRS = [ASSETS / "static", ("plotly", Path(_plotly.origin).parent / "package_data")]
WHITENOISE_USE_FINDERS = True

PAGE_MIDDLEWARE = [
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
