"""The figures of `client_overhead`, held against their target."""

import re
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.rig import Rig
from tests.support.server import ROOT

_ROW = re.compile(r"^(.+?) +([\d.]+) +[\d.]+ +(-?[\d.]+) +\d+$", re.MULTILINE)


def run(rig: Rig) -> Iterator[Figure]:
    command = [sys.executable, "-m", "benchmarks.client_overhead"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    rows = _ROW.findall(output)
    assert rows, output
    for case, plain, added in rows:
        peer = ("the plain SDK's whole request", float(plain))
        yield Figure("The client adds", case, float(added), "ms", 1, peer=peer)
