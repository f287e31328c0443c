"""From the start of navigation to the first Plotly chart painted, on a warm cache, in Chromium."""

from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.rig import Install
from tests.support.services import program

LOADS = 3
_WATCH = """
window.firstChart = new Promise(resolve => {
  setTimeout(() => resolve(null), 15000);
  new MutationObserver((_, observer) => {
    if (!document.querySelector(".js-plotly-plot .main-svg .trace, .js-plotly-plot .hm")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, {childList: true, subtree: true});
});
"""


def first_charts(site: Install, addresses: dict[str, str]) -> dict[str, float]:
    if not addresses:
        return {}
    with sync_playwright() as playwright:
        # A profile on disk, as people have. A private window keeps no compiled code.
        context = playwright.chromium.launch_persistent_context(
            site.folder / "browser",
            executable_path=program("chromium"),
            viewport={"width": 1440, "height": 1200},
        )
        name, _, value = site.cookie.partition("=")
        context.add_cookies([{"name": name, "value": value, "url": site.url}])
        context.add_init_script(_WATCH)
        page = context.new_page()

        def load(address: str) -> float:
            page.goto("about:blank")
            page.goto(site.url + address)
            drawn = page.evaluate("window.firstChart")
            assert drawn, f"{address} loads Plotly, and drew no chart."
            return float(drawn)

        load(next(iter(addresses.values())))
        return {label: median(load(at) for _ in range(LOADS)) for label, at in addresses.items()}
