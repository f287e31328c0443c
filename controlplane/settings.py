"""Django's settings, from `ROUTEPROOF_*` variables. docs/settings.md lists them."""

import re
from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from controlplane import logs
from controlplane.home import data_folder, generated_secret
from controlplane.pages.settings import *  # noqa: F403
from controlplane.pages.settings import PAGE_MIDDLEWARE

env = environ.Env()
env.prefix = "ROUTEPROOF_"


def _count(name: str, default: int) -> int:
    text = env.str(name, "").strip() or str(default)
    if not (text.isdecimal() and int(text)):
        raise ImproperlyConfigured(f"ROUTEPROOF_{name} is a whole number from 1 up.")
    return int(text)


def _choice(name: str, *choices: str) -> str:
    chosen: str = env.str(name, "").strip().lower() or choices[0]
    if chosen not in choices:
        raise ImproperlyConfigured(f"ROUTEPROOF_{name} is one of: {', '.join(choices)}.")
    return chosen


def _words(name: str) -> list[str]:
    return [word for word in re.split(r"[\s,]+", env.str(name, "")) if word]


def _service_url(service: str, *schemes: str) -> str:
    """With its password put in, where that is kept in a file."""
    if not (url := str(env.str(f"{service}_URL", "")).strip()):
        return ""
    parts = urlsplit(url)
    if parts.scheme not in schemes:
        raise ImproperlyConfigured(f"ROUTEPROOF_{service}_URL must start with {schemes[0]}://")
    if file := env.str(f"{service}_PASSWORD_FILE", ""):
        login = f"{parts.username or ''}:{quote(Path(file).read_text().strip(), safe='')}"
        return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()
    return url


HOME = data_folder()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY = env.str("SECRET_KEY", "") or generated_secret(HOME / "secret-key")
DEBUG = False

REDIS_URL = _service_url("REDIS", "redis", "rediss")
PROBES_IN_FLIGHT = _count("PROBES_IN_FLIGHT", 200)
MAX_WAITING_POLLS = _count("MAX_WAITING_POLLS", 10_000)
MAX_BODY_BYTES = DATA_UPLOAD_MAX_MEMORY_SIZE = 5 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5_000
# A comma parts two URLs only before a scheme, since one URL may list several recipients.
ALERT_URLS = [u for u in re.split(r",?\s+|,(?=\w+://|$)", env.str("ALERT_URLS", "")) if u]
if not all(re.match(r"\w+://", url) for url in ALERT_URLS):
    raise ImproperlyConfigured(
        "ROUTEPROOF_ALERT_URLS holds URLs, such as slack://…, with no spaces."
    )
HEARTBEAT_FILE = Path(_name) if (_name := env.str("HEARTBEAT_FILE", "")) else None
DEMO = env.bool("DEMO", False)  # Set by `routeproof demo` alone.

# The address that people and gateways use, where that is not loopback.
PUBLIC_URL = env.str("PUBLIC_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or _public.path or not _public.hostname):
    raise ImproperlyConfigured("ROUTEPROOF_PUBLIC_URL looks like https://routeproof.example.com")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *_words("ALLOWED_HOSTS")]
TOKEN_PATHS = ("/api/v1/", "/metrics")  # No cookie counts here, so any host name or scheme will do.
try:
    TRUSTED_PROXIES = [ip_network(word, strict=False) for word in _words("TRUSTED_PROXIES")]
except ValueError as error:
    raise ImproperlyConfigured(f"ROUTEPROOF_TRUSTED_PROXIES: {error}.") from None
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_REDIRECT_EXEMPT = [f"^{path[1:]}" for path in TOKEN_PATHS]
    SECURE_HSTS_SECONDS = 365 * 86_400
    # HSTS for subdomains, and preloading, bind other sites. That is for the domain's owner to set.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

_database: dict[str, Any]
if _database_url := _service_url("DATABASE", "postgresql", "postgres"):
    from controlplane.postgres import WatchfulConnection

    _database = env.db_url_config(_database_url)
    _database["CONN_HEALTH_CHECKS"] = True
    _database["OPTIONS"] = {
        "connect_timeout": 3,
        # These notice a connection whose other end has vanished, as in a failover.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "keepalives_count": 3,
        "tcp_user_timeout": 15_000,
        "pool": {
            "min_size": 1,
            "max_size": 12,
            "timeout": 3,
            "reconnect_timeout": 3,
            "connection_class": WatchfulConnection,
        },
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
    "axes",
    "django_htmx",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "controlplane.origins.known_host",
    "controlplane.origins.real_client",
    "django.middleware.security.SecurityMiddleware",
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
    "DISABLE_ERRORS_AND_WARNINGS": True,  # They bypass logging, and would land in JSON logs.
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": {"()": logs.FORMATS[_choice("LOG_FORMAT", *logs.FORMATS)]}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "routeproof": {"level": _choice("LOG_LEVEL", "info", "warning").upper()},
        "django": {"handlers": [], "level": "ERROR"},
        # We log sign-ins and outages ourselves: once, and without what was typed.
        "axes": {"level": "ERROR"},
        "psycopg": {"level": "ERROR"},
    },
}
