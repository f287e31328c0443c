"""Carries stored keys and alert URLs over to this installation's secret key."""

from contextlib import suppress

from django.conf import settings

from controlplane.models import Channel
from routes import keys
from routes.models import Provider
from routes.validation import Invalid


def reseal(key_check: str, old_key: str | None, *, drop: bool) -> None:
    """Call on the restored rows, before they are committed."""
    providers, channels = Provider.objects.exclude(sealed_key=""), Channel.objects.all()
    if _opened(key_check, settings.SECRET_KEY) or not (providers or channels):
        return
    if old_key and _opened(key_check, old_key):
        for rows, column in ((providers, "sealed_key"), (channels, "sealed_url")):
            for pk, sealed in rows.values_list("pk", column):
                if secret := _opened(sealed, old_key):
                    rows.filter(pk=pk).update(**{column: keys.seal(secret)})
    elif drop:
        providers.update(sealed_key="")
        channels.delete()
    elif old_key is not None:
        raise Invalid(("--secret-key-file", "This is not the key that the backup was made under."))
    else:
        problem = (
            "Its stored keys and alert URLs are encrypted under another secret key. Give that "
            "with --secret-key-file (it is `secret-key` in the old data folder), or add "
            "--drop-secrets and enter them again."
        )
        raise Invalid(("", problem))


def _opened(sealed: str, secret_key: str) -> str | None:
    own, settings.SECRET_KEY = settings.SECRET_KEY, secret_key
    try:
        with suppress(keys.KeyProblem):
            return keys.unseal(sealed)
        return None
    finally:
        settings.SECRET_KEY = own
