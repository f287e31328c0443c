#!/usr/bin/env python
import sys
from pathlib import Path

from controlplane.cli import main

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parent / "client"))
    main()
