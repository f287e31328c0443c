"""`routeproof X` and `python manage.py X`."""

import gc
import os
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from controlplane.home import data_folder

_COMMANDS = Path(__file__).parent / "management" / "commands"


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "controlplane.settings"
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command == "--version":
        print(version("routeproof"))
        return
    if command == "demo":
        _use_demo_folder()

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our arrays are far too small for more.
    # Evidence is many small objects with no cycles, so the default collects far too often.
    gc.set_threshold(50_000, 10, 10)
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        django.setup()
    except (ImproperlyConfigured, OSError, ValueError) as error:
        sys.exit(f"Routeproof cannot start with these settings: {error}")
    if command in ("help", "--help", "-h") and len(sys.argv) <= 2:
        print(_overview())
    else:
        execute_from_command_line(["routeproof", *sys.argv[1:]])


def _overview() -> str:
    lines = ["Usage: routeproof COMMAND [--help]", ""]
    for name in sorted(path.stem for path in _COMMANDS.glob("[a-z]*.py")):
        module = import_module(f"controlplane.management.commands.{name}")
        lines.append(f"  {name:10}{module.Command.help}")
    return "\n".join(lines)


def _use_demo_folder() -> None:
    """The demo must never touch real data, so no real setting reaches it."""
    home = data_folder() / "demo"
    for name in [name for name in os.environ if name.startswith("ROUTEPROOF_")]:
        del os.environ[name]
    os.environ |= {"ROUTEPROOF_HOME": str(home), "ROUTEPROOF_DEMO": "true"}
