"""What one probe costs the prober: CPU, and tokens. Run `python -m benchmarks.probe_cost`.

The provider is simulated, in another process. It counts four bytes of JSON as a token.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random
from statistics import mean

from evaluations.probing.run import Target, run_probe
from evaluations.suites.builtin import CASE_NAMES, make_case
from routeproof_client.wire import ADAPTERS
from routes.specs import Price, ProviderSpec, RouteSpec

ROUNDS, THREADS = 30, 32


def measure(url: str, protocol: str, stream: bool) -> str:
    base_url = f"{url}/v1" if protocol.startswith("openai") else url
    provider = ProviderSpec(name="simulated", protocol=protocol, base_url=base_url)
    route = RouteSpec(name="good", provider="simulated", model="good", price=Price())
    probe = partial(run_probe, Target(provider, route, "sk-" + "k3Y9" * 12), stream=stream)
    rng = Random(0)
    probe(make_case(CASE_NAMES[0], rng))
    started = time.process_time()
    with ThreadPoolExecutor(THREADS) as pool:
        results = list(pool.map(probe, (make_case(name, rng) for name in CASE_NAMES * ROUNDS)))
    cpu_ms = (time.process_time() - started) * 1000 / len(results)
    if failed := [result.verdict for result in results if result.verdict.reason != "ok"]:
        sys.exit(f"{len(failed)} probes failed: {failed[0]}")
    return (
        f"{protocol:17} {'streamed' if stream else 'plain':9} {cpu_ms:5.2f} ms of CPU, "
        f"{mean(len(result.transcript.turns) for result in results):.2f} turns, "
        f"{mean(result.input_tokens for result in results):.0f} tokens in, "
        f"{mean(result.output_tokens for result in results):.0f} out"
    )


def main() -> None:
    command = [sys.executable, "-m", "controlplane.demo.simulator"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        try:
            assert simulator.stdout
            url = simulator.stdout.readline().strip()
            for protocol in ADAPTERS:
                for stream in (False, True):
                    print(measure(url, protocol, stream))
        finally:
            simulator.terminate()


if __name__ == "__main__":
    main()
