"""The real settings on a throwaway data folder, for tests that run in this process."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith("ROUTEPROOF_")]:
    del os.environ[_name]
os.environ["ROUTEPROOF_HOME"] = tempfile.mkdtemp(prefix="routeproof-tests-")
atexit.register(shutil.rmtree, os.environ["ROUTEPROOF_HOME"], ignore_errors=True)

from controlplane.settings import *  # noqa: E402, F403
from controlplane.settings import DATABASES, HOME  # noqa: E402

# A file, not memory, so that threads share it as they do in production.
DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
