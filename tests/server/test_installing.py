"""Installed away from the checkout, as users get it."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx2
import pytest
import yaml

from controlplane.demo.simulator import Behaviour
from tests.support.server import ROOT, Site, config_for
from tests.support.waiting import until

UV = Path(sysconfig.get_path("scripts")) / "uv"


def run(*command, **how):
    subprocess.run([*map(str, command)], check=True, **how)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, less what git ignores, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-co", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Copy"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_whole_job(source, repository, simulator, tmp_path):
    package = f"git+file://{repository}"
    if source == "wheel":
        run(UV, "build", "--quiet", "--out-dir", tmp_path / "dist", repository)
        [package] = (tmp_path / "dist").glob("*.whl")
    run(UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv")
    run(
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        tmp_path / "venv",
        "-c",
        ROOT / "constraints.txt",
        package,
    )

    simulator.set("hollow", Behaviour(fault="no_tool_call"))
    with Site(tmp_path / "site", program=[tmp_path / "venv/bin/routeproof"]) as site:
        (site.folder / "c.yaml").write_text(
            yaml.safe_dump(config_for(simulator, ["good", "hollow"]))
        )
        site.run("user", "ada", "--role", "viewer", "--password-stdin", input="a long password")
        site.serve("--config", "c.yaml")
        until(lambda: site.skips() == {"hollow": "blocked"})

        with httpx2.Client(base_url=site.url, follow_redirects=True, timeout=30) as browser:
            token = re.search(
                r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login").text
            )
            form = {
                "username": "ada",
                "password": "a long password",
                "csrfmiddlewaretoken": token[1],
            }
            browser.post("/login", data=form).raise_for_status()
            page = browser.get("/chains/main").raise_for_status().text
            files = set(re.findall(r'"(/static/[^"#]+)', page))
            assert "hollow" in page
            assert any("plotly" in name for name in files)
            assert {browser.get(name).status_code for name in files} == {200}
