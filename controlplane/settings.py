"""Django's settings, from `ROUTEPROOF_*` variables. docs/settings.md lists them."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from controlplane.home import data_folder, generated_secret
from controlplane.pages.settings import *  # noqa: F403
from controlplane.pages.settings import PAGE_MIDDLEWARE

env = environ.Env()
env.prefix = "ROUTEPROOF_"

HOME = data_folder()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY = env.str("SECRET_KEY", "") or generated_secret(HOME / "secret-key")
DEBUG = False

REDIS_URL = env.str("REDIS_URL", "")
PROBES_IN_FLIGHT = env.int("PROBES_IN_FLIGHT", 200)
MAX_WAITING_POLLS = env.int("MAX_WAITING_POLLS", 10_000)
MAX_BODY_BYTES = DATA_UPLOAD_MAX_MEMORY_SIZE = 5 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5_000
DEMO = env.bool("DEMO", False)  # Set by `routeproof demo` alone.

# The address that people and gateways use, where that is not loopback.
PUBLIC_URL = env.str("PUBLIC_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or _public.path):
    raise ImproperlyConfigured("ROUTEPROOF_PUBLIC_URL looks like https://routeproof.example.com")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True

_database: dict[str, Any]
if _database_url := env.str("DATABASE_URL", ""):
    if urlsplit(_database_url).scheme not in ("postgres", "postgresql"):
        raise ImproperlyConfigured("ROUTEPROOF_DATABASE_URL must start with postgresql://")
    _database = env.db_url_config(_database_url)
    _database["CONN_HEALTH_CHECKS"] = True
    _database["OPTIONS"] = {
        "connect_timeout": 3,
        "pool": {"min_size": 1, "max_size": 12, "timeout": 3, "reconnect_timeout": 3},
        **_database.get("OPTIONS", {}),
    }
else:
    _file = HOME / "routeproof.sqlite3"
    if not _file.exists():
        _file.touch(mode=0o600)
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": _file,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # With WAL alone, a reader that turns writer fails at once instead of waiting.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA synchronous=FULL",
        },
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "routes",
    "evaluations",
    "controlplane",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "axes",
    "django_htmx",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    *PAGE_MIDDLEWARE,
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "controlplane.urls"
APPEND_SLASH = False
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "controlplane.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
LOGIN_URL = "/login"
# Browsers share cookies between ports, and the demo must not sign anyone out of a real server.
SESSION_COOKIE_NAME = "routeproof_demo" if DEMO else "routeproof_session"
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # Not the address alone: offices share one.
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

REST_FRAMEWORK = {
    # A view that is not an `Endpoint` can sign nobody in, and so refuses everybody.
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["controlplane.api.bodies.BoundedJson"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "controlplane.api.errors.respond",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Routeproof",
    "DESCRIPTION": "Ranked LLM fallback chains, the evidence behind them, and their controls.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
