"""Users, tokens and roles."""

import hashlib
import re
import secrets
from datetime import datetime, timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from controlplane.models import ROLES, Token, User
from routes import audit
from routes.pulse import announce, decision
from routes.validation import Invalid, suggest

EVERYONE = frozenset(ROLES)
REPORTERS = frozenset({"gateway", "operator", "admin"})
VIEWERS = frozenset({"viewer", "operator", "admin"})
OPERATORS = frozenset({"operator", "admin"})
ADMINS = frozenset({"admin"})

LAST_USE_PRECISION = timedelta(minutes=1)


def bearer_digest(authorization: bytes) -> str | None:
    """Tokens are long and random, so a fast hash is as safe as a slow one."""
    scheme, _, secret = authorization.partition(b" ")
    return hashlib.sha256(secret.strip()).hexdigest() if scheme.lower() == b"bearer" else None


def valid_tokens() -> QuerySet[Token]:
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return Token.objects.filter(unexpired, revoked_at=None)


def note_use(tokens: list[Token]) -> None:
    now = timezone.now()
    due = [t for t in tokens if not t.last_used_at or now - t.last_used_at > LAST_USE_PRECISION]
    if due:
        Token.objects.filter(pk__in=[token.pk for token in due]).update(last_used_at=now)
    for token in due:
        token.last_used_at = now


def create_token(
    *, name: str, role: str, actor: str, expires_at: datetime | None = None
) -> tuple[Token, str]:
    """Returns the secret too, which is not stored and cannot be shown again."""
    _check(name, role)
    secret = f"rp_{secrets.token_urlsafe(32)}"
    digest = bearer_digest(f"Bearer {secret}".encode())
    assert digest
    with decision():
        token = Token.objects.create(name=name, role=role, digest=digest, expires_at=expires_at)
        after = {"role": role, "expires_at": expires_at and expires_at.isoformat()}
        audit.record("token.created", name, actor=actor, after=after)
        announce("access")
    return token, secret


def revoke_token(token: Token, *, actor: str) -> None:
    with decision():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            audit.record("token.revoked", token.name, actor=actor, before={"role": token.role})
            announce("access")


def save_user(*, name: str, role: str, password: str | None, actor: str) -> User:
    """Creates or resets a user. Without a password, an existing user keeps theirs."""
    _check(name, role)
    if role not in VIEWERS:
        raise Invalid(("role", "Gateways use tokens. A user is a viewer, an operator or an admin."))
    hashed = User()
    if password is not None:
        try:
            validate_password(password)
        except ValidationError as error:
            raise Invalid(("password", " ".join(error.messages))) from None
        hashed.set_password(password)  # Slow, so it happens before the lock is taken.
    with decision():
        user = User.objects.filter(username=name).first() or User(username=name)
        if not (user.pk or password):
            raise Invalid(("password", "A new user needs a password."))
        if role != "admin":
            _keep_an_admin(user)
        before = {"role": user.role} if user.pk else None
        user.role, user.password = role, hashed.password or user.password
        user.save()
        after = {"role": role, "password_set": password is not None}
        action = "user.changed" if before else "user.created"
        audit.record(action, name, actor=actor, before=before, after=after)
    return user


def remove_user(user: User, *, actor: str) -> None:
    with decision():
        _keep_an_admin(user)
        audit.record("user.removed", user.username, actor=actor, before={"role": user.role})
        user.delete()


def setup_code() -> str | None:
    """What the first-run link carries. It works until there is an admin."""
    if User.objects.filter(role="admin").exists():
        return None
    return salted_hmac("routeproof.setup", "", algorithm="sha256").hexdigest()[:40]


def is_setup_code(code: str) -> bool:
    expected = setup_code()
    return expected is not None and constant_time_compare(code, expected)


def create_first_admin(*, code: str, name: str, password: str) -> User:
    with decision():
        if not is_setup_code(code):
            raise Invalid(("", "This link has been used. Sign in, or run `routeproof user`."))
        return save_user(name=name, role="admin", password=password, actor="setup link")


def _keep_an_admin(leaving: User) -> None:
    admins = User.objects.filter(role="admin")
    if leaving.role == "admin" and not admins.exclude(pk=leaving.pk).exists():
        raise Invalid(("role", "This is the only admin. Make another admin first."))


def _check(name: str, role: str) -> None:
    if not re.fullmatch(r"\w[\w .:@+-]{0,99}", name):
        raise Invalid(("name", "A name is up to 100 letters, digits, spaces and `. _ : @ + -`."))
    if role not in ROLES:
        raise Invalid(("role", f"`{role[:40]}` is not a role. {suggest(role[:40], ROLES)}"))
