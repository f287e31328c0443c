"""The obvious way to build the same thing: stock DRF views with token auth, on SQLite.

`python -m benchmarks.stock_drf` stores the document on its input, and prints a token.
"""

import json
import os
import sys

from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    SECRET_KEY="a benchmark's",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "rest_framework.authtoken",
    ],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": os.environ["STOCK_DATABASE"],
            "CONN_MAX_AGE": None,
            "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL"},
        }
    },
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    },
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.http.ConditionalGetMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
)
application = get_wsgi_application()

from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework import serializers  # noqa: E402
from rest_framework.authtoken.models import Token  # noqa: E402
from rest_framework.decorators import api_view  # noqa: E402
from rest_framework.request import Request  # noqa: E402
from rest_framework.response import Response  # noqa: E402


class Chain(models.Model):
    document = models.JSONField()

    class Meta:
        app_label = "stock"


class Attempt(models.Model):
    chain = models.CharField(max_length=100)
    route = models.CharField(max_length=100)
    outcome = models.CharField(max_length=12)
    reason = models.CharField(max_length=20)
    latency_ms = models.FloatField()

    class Meta:
        app_label = "stock"


class AttemptSerializer(serializers.ModelSerializer):
    class Meta:
        model = Attempt
        fields = ["route", "outcome", "reason", "latency_ms"]


class RequestSerializer(serializers.Serializer):
    chain = serializers.CharField(max_length=100)
    attempts = AttemptSerializer(many=True)


@api_view()
def current(request: Request) -> Response:
    return Response(Chain.objects.get(pk=1).document)


@api_view(["POST"])
def reports(request: Request) -> Response:
    batch = RequestSerializer(data=request.data["requests"], many=True)
    batch.is_valid(raise_exception=True)
    Attempt.objects.bulk_create(
        Attempt(chain=one["chain"], **attempt)
        for one in batch.validated_data
        for attempt in one["attempts"]
    )
    return Response(status=202)


urlpatterns = [path("current", current), path("reports", reports)]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Chain)
        editor.create_model(Attempt)
    Chain.objects.create(document=json.load(sys.stdin))
    print(Token.objects.create(user=User.objects.create(username="gateway")).key)
