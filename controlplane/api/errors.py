"""One shape for every refusal: `detail`, and `errors` where places can be named."""

from typing import Any

from django.db import DataError, InterfaceError, OperationalError
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from controlplane.database import DATABASE_AWAY
from evaluations.controls import Conflict
from routes.audit import storable
from routes.catalog import Unknown
from routes.validation import Invalid


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, OperationalError | InterfaceError):
        return Response({"detail": DATABASE_AWAY}, 503, headers={"Retry-After": "5"})
    if isinstance(error, DataError | OverflowError):  # Such as a time zone of +16:24.
        error = Invalid(("", "A number, a time or some text in the request is out of range."))
    if isinstance(error, ValidationError) and isinstance(error.detail, dict):
        found = error.detail.items()
        error = Invalid(*((str(at), " ".join(map(str, said))) for at, said in found))
    if not isinstance(error, Invalid):
        return exception_handler(error, context)
    status = 404 if isinstance(error, Unknown) else 409 if isinstance(error, Conflict) else 400
    errors = [{"at": storable(at), "message": storable(text)} for at, text in error.problems]
    return Response({"detail": storable(str(error)), "errors": errors}, status)
