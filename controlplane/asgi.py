"""A web process: polls from memory, and everything else through Django."""

import multiprocessing
import os
import sys
import threading
from importlib import import_module
from typing import Any, cast

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "controlplane.settings"
_django = get_wsgi_application()

from controlplane.bodies import with_bounded_body  # noqa: E402
from controlplane.monitoring import journal  # noqa: E402, F401  (It logs sign-ins.)
from controlplane.polls.layer import PollLayer  # noqa: E402


def _stop_with(parent: Any) -> None:
    """A server that was killed outright must not leave this process holding its port."""
    parent.join()
    os._exit(1)


def _import_drf_without_extras() -> None:
    """It would load whichever of these is installed: 20 MB, for features that we do not use."""
    extras = {"django.contrib.postgres", "markdown", "pygments", "requests"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(extras, cast(Any, None)))
    import_module("rest_framework.compat")
    for name in extras:
        del sys.modules[name]


_import_drf_without_extras()
if _parent := multiprocessing.parent_process():
    threading.Thread(target=_stop_with, args=[_parent], name="parent", daemon=True).start()

sys.setswitchinterval(0.001)  # A page being rendered must not hold up polls.
application = PollLayer(with_bounded_body(WSGIMiddleware(cast(Any, _django), workers=8)))
