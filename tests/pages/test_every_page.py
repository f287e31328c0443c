"""Every page in Chromium, on a site where all the text that others can write is markup."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from controlplane.demo.simulator import Behaviour, Simulator
from evaluations.suites.specs import SuiteSpec
from tests.pages.browser import open_drawn, press, visit
from tests.support.server import Site, config_for
from tests.support.waiting import until

MARKUP = '"></script><a href="/xss">x</a><img src=/xss>'
LONG = "a-long-name.with-a-version-2030-01-01:free@some-host-in-europe-west-4"
SUITE = {
    "name": "orders",
    "cases": [
        {
            "name": "status",
            "segment": "billing",
            "prompt": f"Where is order A-1? {MARKUP}",
            "tools": [{"name": "lookup"}],
            "calls": [{"tool": "lookup", "result": {"note": MARKUP}}],
        }
    ],
}


class MarkupModel(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": MARKUP}
        self.answer({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    def do_GET(self):
        self.answer({"data": [{"id": MARKUP}]})

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def busy(browser, tmp_path_factory):
    """The site, and a path for each of its pages."""
    with (
        Simulator(suites=[SuiteSpec.parse(SUITE)]) as simulator,
        ThreadingHTTPServer(("127.0.0.1", 0), MarkupModel) as model,
        Site(tmp_path_factory.mktemp("busy")) as site,
    ):
        threading.Thread(target=model.serve_forever, daemon=True).start()
        simulator.set("flaky", Behaviour(pass_rate=0.7))
        hollow = {"name": "hollow", "provider": "odd", "model": MARKUP, "capabilities": ["tools"]}
        good = {"name": "good", "labels": {MARKUP: MARKUP}}
        config = config_for(
            simulator, [good, "flaky", hollow, LONG], chain={"latency_budget_ms": 9_000}
        )
        config["providers"].append(
            {"name": "odd", "base_url": f"http://127.0.0.1:{model.server_port}"}
        )
        config["suites"] = [SUITE]
        config["chains"].append({"name": "orders", "suite": "orders", "labels": good["labels"]})
        site.apply(config)
        site.serve()
        until(lambda: site.skips().get("hollow") == "blocked")
        site.apply({"probing": {"per_route_per_hour": 0}})
        evidence = site.listed("blocks")[0]["evidence"]
        run = site.api.post("/routes/good/probe", json={"suite": "orders"}).json()["run"]
        site.api.post("/routes/flaky/block", json={"reason": MARKUP}).raise_for_status()
        site.api.post("/chains/main/pin", json={"reason": MARKUP}).raise_for_status()
        gateway = site.client(site.token("gateway"))
        gateway.get("/chains/main/current", headers={"Routeproof-Gateway": MARKUP})
        until(lambda: site.listed("gateways"))
        passed = until(lambda: site.listed("probes", run=run))[0]["id"]
        tabs = ["playground", "comparison", "versions", "versions/1", "connect", "pin", "unpin"]
        paths = [
            *("/", "/chains/main", "/chains/orders", *(f"/chains/main/{tab}" for tab in tabs)),
            *("/routes", "/routes/good", "/routes/hollow", "/routes/good/block"),
            *("/routes/flaky/unblock", "/routes/good/edit", "/routes/good/remove"),
            *("/probes", f"/probes/{evidence['probes'][0]}", f"/probes/{passed}", f"/tests/{run}"),
            *("/blocklist", "/gateways", "/spend", "/audit", "/config", "/config/import"),
            *("/config/probing", "/providers/odd", "/suites/orders", "/add/provider"),
            *("/add/chain", "/add/suite", "/users", "/users/1", "/tokens", "/alerts", "/api-docs"),
            *("/login", "/setup", "/routes/nothing"),
        ]
        yield site, paths
        model.shutdown()


def each_page(browser, busy, **options):
    site, paths = busy
    with visit(browser, site, role="admin", expected=["403 (", "404 ("], **options) as page:
        for path in paths:
            response = open_drawn(page, path)
            assert response.status == {"/setup": 403, "/routes/nothing": 404}.get(path, 200), path
            assert "script-src 'self';" in response.headers["content-security-policy"]
            page.evaluate("() => document.querySelectorAll('details').forEach(d => d.open = true)")
            yield path, page
        page.goto("/providers/odd")
        press(page, "Test the connection and list models")
        expect(page.locator("#models")).to_be_visible()
        yield "/providers/odd/test", page


def test_axe_finds_no_serious_problem_on_any_page_light_or_dark(browser, busy):
    found = []
    for path, page in each_page(browser, busy):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            found += [
                (path, scheme, problem["id"], problem["nodes"][0]["html"][:200])
                for problem in Axe().run(page).response["violations"]
                if problem["impact"] in ("serious", "critical")
            ]
    assert not found, "\n".join(map(str, found))


def test_markup_stays_text_and_no_page_is_wider_than_a_phone(browser, busy):
    showing = set()
    for path, page in each_page(browser, busy, viewport={"width": 390, "height": 800}):
        assert page.evaluate(
            """() => !document.querySelector("[src='/xss'], [*|href='/xss']")"""
        ), path
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 390, path
        if MARKUP in page.locator("main").first.inner_text():
            showing.add(path)
    transcripts = {path for path in busy[1] if path.startswith("/probes/")}
    assert showing >= {
        *("/", "/chains/main", "/chains/orders", "/routes", "/routes/good", "/routes/hollow"),
        *("/blocklist", "/gateways", "/audit", "/suites/orders", "/providers/odd/test"),
        *transcripts,
    }


def test_markup_stays_text_in_a_charts_hover(browser, busy):
    with visit(browser, busy[0], role="viewer") as page:
        open_drawn(page, "/chains/main")
        page.evaluate(
            """() => {
                const chart = document.getElementById("over-time");
                const curveNumber = chart.data.findIndex((trace) => trace.name === "Block");
                Plotly.Fx.hover(chart, [{curveNumber, pointNumber: 0}]);
            }"""
        )
        hover = page.locator("#over-time .hovertext")
        expect(hover).to_contain_text("flaky was blocked")
        assert MARKUP.replace(" ", "") in hover.text_content().replace(" ", "")
        assert hover.locator("a").count() == 0


def test_an_inline_script_does_not_run(browser, busy):
    with visit(browser, busy[0], expected=["Content Security Policy"]) as page:
        page.goto("/login")
        ran = page.evaluate(
            """() => {
                const script = document.createElement("script");
                script.text = "window.ran = true";
                document.body.append(script);
                return window.ran;
            }"""
        )
        assert ran is None


def test_a_link_to_a_block_past_the_first_page_finds_it(browser, busy):
    site, _ = busy
    oldest = site.listed("blocks")[-1]["id"]
    for _ in range(20):
        site.api.post("/routes/hollow/block", json={"reason": "Again."}).raise_for_status()
    with visit(browser, site, role="viewer") as page:
        page.goto(f"/blocklist#block-{oldest}")
        expect(page.locator(".card:target")).to_contain_text("passed the same cases")
