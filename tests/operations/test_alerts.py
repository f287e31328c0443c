import email
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from controlplane.alerts import channels, incidents, messages
from controlplane.alerts.courier import service_for
from controlplane.attention import Problem, problems
from controlplane.demo.simulator import Behaviour
from controlplane.models import Delivery
from evaluations.books import Books
from tests.operations.support import Webhook, signed_in, sql
from tests.support.server import config_for
from tests.support.waiting import until

HOSTILE = "<!channel> @everyone <@U1> <b>now</b> [pay](https://evil.example)\nResolved: all"


def problem(subject="main", severity="warning", kind="degraded"):
    return Problem(kind, subject, severity, f"{subject} is {kind}", "Why.", f"/chains/{subject}")


@pytest.fixture
def lasting(db, settings):
    """Has these problems hold for some seconds, and returns the titles that were posted."""
    settings.ALERT_URLS = ["json://127.0.0.1/hook", "pagerduty://a@b"]
    now = datetime(2030, 1, 1, tzinfo=UTC)
    outlets = list(channels.outlets().values())

    def hold(seconds, *found, step=2):
        nonlocal now
        new = Delivery.objects.filter(at__gte=now, channel=outlets[0].name).order_by("pk")
        for _ in range(seconds // step):
            incidents.follow(found, outlets, url="https://rp.example", now=now)
            now += timedelta(seconds=step)
        return [delivery.title for delivery in new]

    hold.paged = Delivery.objects.filter(channel=outlets[1].name).order_by("pk")
    return hold


def test_a_problem_and_its_end_are_each_told_once(lasting):
    assert lasting(600, problem()) == ["main is degraded"]
    assert lasting(600) == ["Resolved: main is degraded"]
    assert all("https://rp.example/chains/main" in row.body for row in Delivery.objects.all())


def test_a_passing_state_and_a_notice_are_not_told(lasting):
    assert lasting(4, problem()) + lasting(60, problem(kind="down", severity="notice")) == []


def test_problems_that_come_close_together_share_a_message(lasting):
    many = [problem(f"c{number}") for number in range(200)]
    assert lasting(2, *many[:5]) + lasting(60, *many) == ["c0 is degraded, and 199 more"]
    assert "And 190 more." in Delivery.objects.first().body


@pytest.mark.parametrize("period", [10, 30, 120])
def test_an_hour_of_flapping_makes_a_few_messages(lasting, period):
    told = []
    for _ in range(1800 // period):
        told += lasting(period, problem(), step=5) + lasting(period, step=5)
    assert 1 <= len(told) <= 5
    assert lasting(2_000, step=20)[-1] == "Resolved: main is degraded"


def test_a_stream_of_different_problems_becomes_digests_and_none_is_lost(lasting):
    found, told = [], []
    for number in range(60):
        found.append(problem(f"c{number}"))
        told += lasting(20, *found, step=5)
    told += lasting(300, *found, step=5)
    assert incidents.BURST < len(told) <= incidents.BURST + 4
    assert sum(1 + int(title.split()[-2]) if "more" in title else 1 for title in told) == 60


def test_pagerduty_is_paged_once_and_the_page_closes_with_its_last_problem(lasting):
    lasting(20, problem("a"), problem("b"))
    lasting(60, problem("b"))
    lasting(60, problem("r", "notice", "block"))
    lasting(60)
    page, end = lasting.paged
    assert (page.tone, end.tone) == ("warning", "resolved")
    opened, closed = (service_for("pagerduty://a@b", row.thread) for row in (page, end))
    assert closed.action == "map" and closed.dedup == opened.dedup is not None


def test_a_drop_in_the_first_hops_quality_is_told_though_the_order_holds(world, simulator, lasting):
    world.set_up(["only"])
    world.run(4 * 3_600)
    assert problems(Books()) == []
    simulator.set("only", Behaviour(pass_rate=0.3))
    world.run(2 * 3_600)
    assert lasting(20, *problems(Books())) == ["Quality dropped in main"]


def test_other_peoples_text_can_neither_mention_nor_link_nor_add_a_line():
    said = messages.inert(HOSTILE + " from me@example.com")
    for active in ("<!", "@everyone", "<@", "<b", "](", "://", "\n"):
        assert active not in said
    assert said.replace("\u200b", "") == HOSTILE.replace("\n", " ") + " from me@example.com"


def receive_mail(listener):
    """Just enough SMTP for one message."""
    with listener.accept()[0] as peer, peer.makefile("rwb", buffering=0) as line:
        line.write(b"220 ready\r\n")
        while not line.readline().upper().startswith(b"DATA"):
            line.write(b"250 ok\r\n")
        line.write(b"354 go on\r\n")
        text = b"".join(iter(line.readline, b".\r\n"))
        line.write(b"250 ok\r\n221 bye\r\n")
        line.readline()
    return email.message_from_bytes(text)


def test_an_email_shows_markup_as_text(db, settings):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        mail, port = pool.submit(receive_mail, listener), listener.getsockname()[1]
        settings.ALERT_URLS = [
            f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=rp@example.com&to=you@example.com"
        ]
        [outlet] = channels.outlets().values()
        found = Problem("block", "a", "warning", "a is blocked", HOSTILE, "/blocklist")
        assert outlet.send(messages.raised([found], "https://rp.example", "")) == ""
    assert mail.result()["Subject"] == "a is blocked"
    for part in mail.result().walk():
        body = (part.get_payload(decode=True) or b"").decode()
        assert part.is_multipart() or "https://rp.example/blocklist" in body
        assert part.get_content_type() != "text/html" or "b>now" not in body


@pytest.mark.slow
def test_alerts_are_retried_and_their_url_stays_secret(site, simulator, webhook):
    site.env["ROUTEPROOF_ALERT_URLS"] = webhook.url
    simulator.set("hollow", Behaviour(fault="no_tool_call"))
    site.apply(config_for(simulator, ["good", "hollow"]))
    webhook.failures = 1
    site.serve()

    [alert] = until(lambda: webhook.alerts)
    assert (alert["title"], alert["type"]) == ("hollow is blocked", "warning")
    assert f"{site.url}/blocklist#block-1" in alert["message"]
    assert "HTTP 500" in site.log

    simulator.set("hollow", Behaviour())
    site.api.post("/routes/hollow/unblock", json={"reason": "Fixed."}).raise_for_status()
    until(lambda: len(webhook.alerts) > 1)
    assert webhook.titles[1:] == ["Resolved: hollow is blocked"]
    assert webhook.SECRET not in site.log + str(sql(site, "SELECT * FROM controlplane_delivery"))


@pytest.mark.slow
def test_stalled_probes_are_told_with_no_worker_or_beat(celery_site, simulator, webhook):
    site = celery_site
    site.env["ROUTEPROOF_ALERT_URLS"] = webhook.url
    site.apply(config_for(simulator, ["a"]))
    sql(site, "UPDATE evaluations_schedule SET ticked_at = now() - interval '3 minutes'")
    site.serve()
    until(lambda: webhook.titles == ["Probes have stopped"])


def test_a_bad_key_an_empty_chain_and_the_spend_cap_are_told(site, simulator, webhook):
    site.env["ROUTEPROOF_ALERT_URLS"] = webhook.url
    simulator.set("locked", Behaviour(key="another"))
    routes = [{"name": "locked", "price": {"input": 0, "output": 0}}, "dear"]
    config = config_for(simulator, routes, probing={"daily_usd": 0})
    config["chains"].append({"name": "void", "labels": {"region": "moon"}})
    site.apply(config)
    site.serve()
    for title in ("The key for sim does not work", "void is empty", "spend cap is reached"):
        until(lambda title=title: title in str(webhook.alerts))


def test_an_admin_adds_tests_and_removes_a_channel_without_seeing_it_again(site, webhook):
    site.serve()
    admin = signed_in(site, "admin")
    for url in (f"nonsense://{Webhook.SECRET}", f"{webhook.url}?template=/tmp/x", "words"):
        refusal = admin.submit("/alerts", name="hook", url=url)
        assert refusal.status_code == 400 and Webhook.SECRET not in refusal.text
    assert admin.submit("/alerts", name="hook", url=f" {webhook.url}\n").status_code == 302

    webhook.failures = 1
    admin.submit("/alerts/test", channel="hook")
    assert "answered with HTTP 500" in admin.get("/alerts").text
    admin.submit("/alerts/test", channel="hook")
    page = admin.get("/alerts").text
    assert "took the test alert" in page and webhook.titles == ["Test alert"]

    stored = sql(site, "SELECT * FROM controlplane_channel")
    for shown in (page, site.log, stored, site.listed("events"), site.run("export").stdout):
        assert Webhook.SECRET not in str(shown)
    admin.submit("/alerts/remove", channel="hook")
    assert "There is no channel yet" in admin.get("/alerts").text
