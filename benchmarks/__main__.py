"""`python -m benchmarks [NAME...]` prints the figures as Markdown. Progress goes to stderr.

It needs Linux, wrk, etcd, nginx, Chromium, PostgreSQL and Redis. A missed target is a result: the
exit status is non-zero only when a benchmark could not be run, or got a wrong answer.
"""

import argparse
import signal
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.datasets import SIZES
from benchmarks.figures import Detail, Figure, Result, hardware, report
from benchmarks.rig import DATABASES, Rig

NAMES = (
    *("polls", "polls_under_load", "fan_out", "reports", "probes", "publishing"),
    *("pages", "commands", "idle", "client"),
)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--set", choices=SIZES, help="only this data set")
    parser.add_argument("--database", choices=DATABASES, help="only this database")
    parser.add_argument("--quick", action="store_true", help="short runs, for rough figures")
    parser.add_argument("--match", default="", help="only the pages whose address holds this")
    parser.add_argument(
        "--cache", type=Path, help="keep the data sets here. They age, so not for final figures"
    )
    chosen = parser.parse_args()
    if unknown := set(chosen.names) - set(NAMES):
        parser.error(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    return chosen


def main() -> int:
    chosen, machine, began = options(), hardware(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its servers are stopped.
    sizes = [chosen.set] if chosen.set else list(SIZES)
    databases = [chosen.database] if chosen.database else list(DATABASES)
    results: list[Result] = []
    failed = False
    with Rig(sizes, databases, quick=chosen.quick, match=chosen.match, cache=chosen.cache) as rig:
        if not chosen.names:
            rig.build()
        for name in chosen.names or NAMES:
            print(f"[{time.monotonic() - began:3.0f} s] {name}", file=sys.stderr)
            try:
                for result in import_module(f"benchmarks.{name}").run(rig):
                    results.append(result)
                    if isinstance(result, Figure):
                        print("   ", " | ".join(filter(None, result.cells())), file=sys.stderr)
            except Exception as error:
                traceback.print_exc()
                results.append(Detail(f"`{name}` failed", repr(error)[:500]))
                failed = True
    rough = " A quick run: the figures are rough." if chosen.quick else ""
    print(f"{machine} It took {time.monotonic() - began:.0f} s.{rough}\n\n{report(results)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
