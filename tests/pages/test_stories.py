"""What operators do, in Chromium, against a real server."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import yaml
from playwright.sync_api import expect

from controlplane.demo.simulator import Behaviour
from tests.pages.browser import PASSWORD, follow, open_drawn, press, visit
from tests.support.server import config_for
from tests.support.waiting import until

KEY = "sk-typed-in-the-browser-0123456789"
STILL = {"per_route_per_hour": 0}


def test_first_run_to_a_ranked_chain(browser, site, simulator):
    simulator.set("acme/careful", Behaviour(key=KEY, latency_ms=30))
    simulator.set("acme/sloppy", Behaviour(key=KEY, pass_rate=0.6))
    site.serve()
    link = until(lambda: re.search(r"/setup\?code=\w+", site.log))[0]
    with visit(browser, site, expected=["400 (Bad Request)"]) as page:
        page.goto("/")
        expect(page.get_by_text("There is no admin yet")).to_be_visible()
        page.goto(link)
        page.get_by_label("Name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Create and sign in")

        follow(page, "Add a provider")
        page.get_by_label("Start from").select_option("groq")
        expect(page.get_by_label("Name")).to_have_value("groq")
        page.get_by_label("Name").fill("acme")
        page.get_by_label("Address").fill("localhost/v1")
        page.get_by_label("Key", exact=True).fill(KEY)
        press(page, "Save")
        expect(page.locator("#base_url-help")).to_contain_text("Give a full address")
        expect(page.get_by_label("Address")).to_be_focused()
        expect(page.get_by_label("Name")).to_have_value("acme")
        assert KEY not in page.content()
        page.get_by_label("Address").fill(simulator.base_url())
        page.get_by_label("Key", exact=True).fill(KEY)
        press(page, "Save")

        press(page, "Test the connection and list models")
        page.get_by_label("acme/careful").check()
        page.get_by_label("acme/sloppy").check()
        press(page, "Add the routes")

        expect(page.locator("h1")).to_contain_text("main")
        expect(page.locator("#route-sloppy .strip .wrong").first).to_be_visible()
        expect(page.locator("#order tr.first")).to_contain_text(re.compile("careful.*best quality"))
        expect(page.locator("#over-time .scatterlayer .trace").first).to_be_attached()
    assert site.hops()[0] == "careful"
    assert KEY not in site.log


def test_a_hollow_leader_is_blocked_read_tested_and_unblocked(browser, site, simulator):
    simulator.set("spare", Behaviour(pass_rate=0.8))
    site.apply(config_for(simulator, ["leader", "spare"]))
    site.serve()
    until(lambda: site.hops()[0] == "leader" and all(h["measured"] for h in site.chain()["hops"]))
    with visit(browser, site, role="operator") as page:
        simulator.set("leader", Behaviour(fault="no_tool_call"))
        follow(page, "leader is blocked")  # With no reload: the overview refreshes itself.
        expect(page.locator(".card:target")).to_contain_text("spare passed the same cases")

        page.locator(".breaches a").first.click()
        expect(page.locator("#expected")).to_contain_text("Calls ")
        expect(page.locator("#observed")).to_contain_text("No tool call.")
        page.locator(".raw summary").first.click()
        command = page.locator(".curl pre").first.inner_text()
        sent = simulator.requests("leader")
        subprocess.run(["sh", "-c", command], check=True, capture_output=True)
        assert simulator.requests("leader") == sent + 1

        simulator.set("leader", Behaviour(latency_ms=150))
        follow(page, "Blocklist")
        press(page, "Test by hand")
        expect(page.locator("#progress")).to_contain_text("Testing:")
        expect(page.locator("#progress")).to_contain_text(re.compile(r"It passed (\d+) of \1\."))
        assert site.skips() == {"leader": "blocked"}
        page.get_by_label("Reason to unblock").fill("The host fixed its template.")
        press(page, "Unblock")
        expect(page.locator("#events")).to_contain_text("The host fixed its template.")
    assert "leader" in site.hops()


def test_a_manual_block_is_previewed_and_reaches_a_polling_gateway(browser, site, simulator):
    config = config_for(simulator, ["first", "second"], probing=STILL)
    config["chains"].append({"name": "solo", "routes": ["first"]})
    site.apply(config)
    site.serve()
    gateway = site.client(site.token("gateway", "eu-1"))
    held = {"If-None-Match": gateway.get("/chains/main/current").headers["ETag"]}
    with visit(browser, site, role="operator") as page, ThreadPoolExecutor() as pool:
        poll = pool.submit(gateway.get, "/chains/main/current?wait=60", headers=held)
        follow(page, "main")
        follow(page, "Block first")
        expect(page.locator("#effect")).to_contain_text("This would leave solo empty.")
        page.get_by_label("Reason").fill("Their status page is red.")
        page.get_by_label("Where").select_option("main")
        expect(page.locator("#effect")).to_contain_text("1 chain would change")
        expect(page.locator("#effect")).to_contain_text("first → second")
        assert not poll.done()
        press(page, "Block first")

        assert poll.result().json()["skipped"] == [{"route": "first", "reason": "blocked"}]
        expect(page.locator(".card:target")).to_contain_text("by user:operator")
        follow(page, "Gateways")
        expect(page.locator("#gateways tbody")).to_contain_text(
            re.compile(r"eu-1\s+main\s+current")
        )
    assert site.hops("solo") == ["first"]


def test_a_refresh_keeps_scroll_focus_zoom_and_typing_and_says_when_it_fails(
    browser, site, simulator
):
    names = [f"r{number:02}" for number in range(12)]
    site.apply(config_for(simulator, names, probing={"per_route_per_hour": 600, "daily_usd": 99}))
    site.serve()
    until(lambda: all(hop["measured"] for hop in site.chain()["hops"]))
    expected = ["ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "htmx:"]
    with visit(browser, site, role="viewer", expected=expected, timezone_id="Asia/Kolkata") as page:
        open_drawn(page, "/chains/main?range=1h")
        page.get_by_label("Find a route").fill("half-ty")
        plot = page.locator("#over-time .nsewdrag")
        plot.scroll_into_view_if_needed()
        box = plot.bounding_box()
        page.mouse.move(box["x"] + 100, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 100, steps=4)
        page.mouse.up()
        expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
        page.evaluate("() => document.querySelector('[name=q]').focus({preventScroll: true})")
        state = """() => [scrollY, document.activeElement.value,
            document.getElementById('over-time').layout.xaxis.range]"""
        before = page.evaluate(state)
        assert before[0] > 0 and before[1] == "half-ty"

        block = site.api.post("/routes/r05/block", json={"reason": "A drill."}).json()
        expect(page.locator("#route-r05")).to_contain_text("A drill.")
        expect(page.locator("#over-time .legend")).to_contain_text("Block")
        after = page.evaluate(state)
        assert after[1:] == before[1:]
        assert abs(after[0] - before[0]) < 60  # The browser holds its place as a row grows.

        press(page, "Reset zoom")
        page.wait_for_function(
            "zoomed => document.getElementById('over-time').layout?.xaxis.range[1] > zoomed",
            arg=before[2][1],
        )
        follow(page, "Audit log")
        local = datetime.fromisoformat(block["at"]).astimezone(timezone(timedelta(hours=5.5)))
        expect(page.locator("tr", has_text="A drill.").last).to_contain_text(f"{local:%H:%M}")
        site.stop()
        expect(page.locator("#stale")).to_contain_text("Routeproof is not answering.")


def test_a_pasted_litellm_config_is_previewed_and_its_key_is_dropped(browser, site, simulator):
    params = {"model": "openai/good", "api_base": simulator.base_url(), "api_key": KEY}
    pasted = {"model_list": [{"model_name": "research", "litellm_params": params}]}
    site.serve()
    with visit(browser, site, role="admin") as page:
        follow(page, "Paste a LiteLLM config")
        page.get_by_label("Config, as YAML").fill("model_list: [")
        press(page, "Preview the changes")
        expect(page.locator("#preview")).to_contain_text("This is not valid YAML")
        expect(page.get_by_label("Config, as YAML")).to_have_value("model_list: [")
        page.get_by_label("Config, as YAML").fill(yaml.safe_dump(pasted))
        press(page, "Preview the changes")
        expect(page.locator("#preview")).to_contain_text("Chain research, created")
        assert KEY not in page.locator("#preview").inner_html()
        assert site.listed("chains") == []
        press(page, "Apply")
        expect(page.locator("#chain-research")).to_be_visible()
    assert KEY not in site.run("export").stdout


def test_the_demo_signs_its_visitor_in_and_lets_them_turn_the_leader_hollow(browser, site):
    site.serve(command="demo")
    with visit(browser, site) as page:
        page.goto("/chains/support-agent")
        expect(page.get_by_text("simulated providers and history")).to_be_visible()
        press(page, "Turn the leader hollow")
        said = page.get_by_text("now writes prose").inner_text()
        expect(page.locator(f"#route-{said.split()[0]} .strip .breach").first).to_be_visible()
        press(page, "Heal all")
        expect(page.get_by_text("Every route calls tools again.")).to_be_visible()
