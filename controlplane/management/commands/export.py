from typing import Any

from controlplane.config import applying
from controlplane.config.reading import write_yaml
from controlplane.management.base import RouteproofCommand


class Command(RouteproofCommand):
    help = "Prints the config as `apply` takes it. It holds no keys."

    def handle(self, **_: Any) -> None:
        print(write_yaml(applying.export()), end="")
