"""`routeproof-sync`: keeps a file current with a chain, for gateways that only read files."""

import argparse
import json
import logging
import signal
import subprocess
import sys
import threading
from pathlib import Path

from routeproof_client.chain import Chain, to_document
from routeproof_client.client import CHAIN_NAME
from routeproof_client.errors import RouteproofError
from routeproof_client.exports import FORMATS, losses
from routeproof_client.feed import Feed
from routeproof_client.files import write_atomically
from routeproof_client.link import Link, log

FIRST_POLL_S = 15.0
RETRY_S = 5.0


class Mirror:
    def __init__(self, path: Path, format: str, command: str | None) -> None:
        self._path, self._format, self._command = path, format, command
        # On disk, so that a command which failed or was cut off is still run after a restart.
        self._owed = path.with_name(f".{path.name}.pending")
        self._told: set[str] = set()

    def update(self, chain: Chain) -> None:
        document = FORMATS.get(self._format, to_document)(chain)
        # JSON is also YAML, so LiteLLM reads the same bytes. YAML has no escaped surrogate pairs.
        data = f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode()
        if not self._path.exists() or self._path.read_bytes() != data:
            if self._command:
                self._owed.touch()
            write_atomically(self._path, data)
            log.info("Wrote version %s of %s to %s", chain.version, chain.chain, self._path)
            for loss in losses(self._format, chain) if self._format in FORMATS else ():
                if loss not in self._told:
                    self._told.add(loss)
                    log.info("  %s", loss)
        if self._command and self._owed.exists():
            # The operator's own command line. Nothing from a chain is put into it.
            subprocess.run(self._command, shell=True, check=True)
            self._owed.unlink()


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.ERROR if arguments.once else logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _follow(arguments)
    except (RouteproofError, ValueError, OSError, subprocess.CalledProcessError) as error:
        print(f"routeproof-sync: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130 if arguments.once else 0
    return 0


def _follow(arguments: argparse.Namespace) -> None:
    if not CHAIN_NAME.fullmatch(arguments.chain):
        raise ValueError(f"{arguments.chain!r} cannot be a chain's name.")
    if arguments.file.is_dir() or not arguments.file.resolve().parent.is_dir():
        raise ValueError(f"{arguments.file} must be a file in a folder that exists.")
    link = Link(arguments.url, None, arguments.gateway)
    mirror = Mirror(arguments.file, arguments.format, arguments.run)
    changed = threading.Event()
    # No copy of its own: the file is the last good copy, and an older one must not replace it.
    feed = Feed(link, arguments.chain, None, FIRST_POLL_S, on_change=changed.set)
    if arguments.once:
        chain = feed.current()
        link.closed.set()
        log.setLevel(logging.INFO)
        mirror.update(chain)
        return
    problem = ""
    while True:
        changed.clear()
        try:
            mirror.update(feed.current())
            problem = ""
        except (RouteproofError, OSError, subprocess.CalledProcessError) as error:
            if str(error) != problem:
                log.warning("Will try again: %s", problem := str(error))
        changed.wait(RETRY_S)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="routeproof-sync",
        description="Keep a file current with a chain. The token comes from ROUTEPROOF_TOKEN.",
    )
    parser.add_argument("chain")
    parser.add_argument("file", type=Path, help="replaced whole on each change")
    parser.add_argument("--format", choices=["chain", *FORMATS], default="chain")
    parser.add_argument("--url", help="the control plane (default: ROUTEPROOF_URL)")
    parser.add_argument("--gateway", help="its name in the fleet (default: the host's name)")
    parser.add_argument("--run", metavar="COMMAND", help="a shell command to run after a change")
    parser.add_argument("--once", action="store_true", help="write the file and exit")
    return parser


if __name__ == "__main__":
    sys.exit(main())
