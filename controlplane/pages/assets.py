"""Static files, straight from the installed packages: compressed, and cached by their content."""

import gzip
import hashlib
import mimetypes
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.vary import vary_on_headers

from controlplane.pages.access import PUBLIC, page
from controlplane.pages.settings import ASSETS

_SWAGGER = "static/drf_spectacular_sidecar/swagger-ui-dist"
_BORROWED = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "htmx.js": ("django_htmx", "static/django_htmx/htmx-2.min.js"),
    "swagger-ui.js": ("drf_spectacular_sidecar", f"{_SWAGGER}/swagger-ui-bundle.js"),
    "swagger-ui.css": ("drf_spectacular_sidecar", f"{_SWAGGER}/swagger-ui.css"),
}


@cache
def _files() -> dict[str, Path]:
    files = {path.name: path for path in (ASSETS / "static").iterdir()}
    for name, (package, inside) in _BORROWED.items():
        found = find_spec(package)
        assert found and found.origin
        files[name] = Path(found.origin).parent / inside
    return files


@cache
def url_of(name: str) -> str:
    return f"/static/{hashlib.sha256(_files()[name].read_bytes()).hexdigest()[:12]}/{name}"


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name].read_bytes(), 6)


@page(GET=PUBLIC)
@vary_on_headers("Accept-Encoding")
def asset(request: HttpRequest, version: str, name: str) -> HttpResponse:
    if name not in _files():
        raise Http404
    response = HttpResponse(content_type=f"{mimetypes.guess_type(name)[0]}; charset=utf-8")
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response.content, response["Content-Encoding"] = _compressed(name), "gzip"
    else:
        response.content = _files()[name].read_bytes()
    # During an upgrade, an old process must not get its file cached under the new address.
    if request.path == url_of(name):
        response["Cache-Control"] = "public, max-age=31536000, immutable"
    return response
