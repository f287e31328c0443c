"""A real LiteLLM proxy, from the environment that `.ci/install-litellm` makes."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import yaml

from controlplane.demo.simulator import Behaviour
from tests.support.server import ROOT
from tests.support.waiting import free_port, listens, until

PROGRAM = ROOT / ".venv-litellm/bin/litellm"
MASTER_KEY = "sk-only-for-a-proxy-on-loopback"
# Without these, LiteLLM downloads each list when it starts or first needs it.
BUNDLED = "ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS MODEL_COST_MAP POLICY_TEMPLATES"

# Named so that the worst comes first for as long as nothing is known of them.
MODELS = {
    "a-hollow": Behaviour(latency_ms=5, fault="no_tool_call"),
    "b-flaky": Behaviour(latency_ms=30, fault="no_tool_call", pass_rate=0.5),
    "c-slow": Behaviour(latency_ms=200),
    "d-good": Behaviour(latency_ms=60),
}


def deployment(group, model, address, **more):
    params = {"model": f"openai/{model}", "api_base": address, "api_key": "none"}
    return {"model_name": group, "litellm_params": params, **more}


def four_routes(simulator, *groups):
    for model, behaviour in MODELS.items():
        simulator.set(model, behaviour)
    return [deployment(group, model, simulator.base_url()) for group in groups for model in MODELS]


def in_parallel(work, times, at_once=8):
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(lambda _: work(), range(times)))


class Proxy:
    def __init__(self, folder, config, **variables):
        """`config` is a document, or the path of a file."""
        if not PROGRAM.exists():
            raise FileNotFoundError("LiteLLM is not installed: run .ci/install-litellm.")
        if isinstance(config, dict):
            (folder / "litellm.yaml").write_text(yaml.safe_dump(config))
            config = folder / "litellm.yaml"
        self._port, self._log = free_port(), folder / "litellm.log"
        self.url = f"http://127.0.0.1:{self._port}"
        env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        env |= {f"LITELLM_LOCAL_{name}": "True" for name in BUNDLED.split()}
        env |= {"LITELLM_MASTER_KEY": MASTER_KEY, "ROUTEPROOF_CACHE_DIR": str(folder / "copies")}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [PROGRAM, "--config", config, "--host", "127.0.0.1", "--port", str(self._port)],
                env=env | variables,
                cwd=folder,
                stdout=log,
                stderr=log,
            )
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=MASTER_KEY, max_retries=0)

    def __enter__(self):
        try:
            until(lambda: self._process.poll() is not None or listens(self._port), timeout=200)
            assert self._process.poll() is None, self._log.read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()

    def ask(self, **body):
        """The route that the plugin says answered, and the reply or its chunks."""
        raw = self.client.chat.completions.with_raw_response.create(**body)
        reply = raw.parse()
        return raw.headers.get("Routeproof-Route"), list(reply) if body.get("stream") else reply
