"""The settings that belong to the pages: templates, static files and their middleware."""

from pathlib import Path

# A wheel carries templates and static files inside the package; a checkout has them beside it.
_package = Path(__file__).parents[1]
ASSETS = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "OPTIONS": {
            "builtins": ["controlplane.pages.tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "controlplane.pages.access.abilities",
            ],
        },
    }
]
STATIC_URL = "/static/"  # Served by `controlplane.pages.assets`.
AXES_LOCKOUT_TEMPLATE = "locked_out.html"
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

PAGE_MIDDLEWARE = [
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "controlplane.pages.access.Gate",
]
