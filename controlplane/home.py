"""The data folder, and the private files in it."""

import os
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path


def data_folder() -> Path:
    chosen = os.environ.get("ROUTEPROOF_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("routeproof")


def generated_secret(path: Path) -> str:
    if not path.exists():
        # Linking a finished file means that processes starting together agree on one secret.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


if __name__ == "__main__":  # docker-compose.yml makes its passwords this way.
    for name in sys.argv[1:]:
        generated_secret(Path(name))
