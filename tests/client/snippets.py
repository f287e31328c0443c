"""Runs what the docs tell people to run."""

import re
import shlex
import subprocess
import sys

from tests.support.server import ROOT

SYNC = [sys.executable, "-m", "routeproof_client.sync"]
IMPORTS = {"PYTHONPATH": str(ROOT / "client")}


def snippets(page, language):
    """The text of each fenced block in that language, from a page given by its path."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks, f"{page} has no {language} block."
    return blocks


def shell(site, script, **variables):
    """Runs it in the site's folder, with our commands on the PATH, and returns its output."""
    tools = site.folder / "bin"
    tools.mkdir(exist_ok=True)
    commands = {"routeproof": site.program, "routeproof-sync": SYNC}
    for name, command in commands.items():
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (tools / name).chmod(0o755)
    done = subprocess.run(
        ["bash", "-euc", script.replace("http://127.0.0.1:8000", site.url)],
        env=site.env | {"PATH": f"{tools}:{site.env['PATH']}", **IMPORTS, **variables},
        cwd=site.folder,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
