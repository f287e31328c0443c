"""The system's Chromium, watched for console errors and for requests to other hosts."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PASSWORD = "correct horse battery"
PATIENCE_MS = 90_000
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        raise FileNotFoundError("`chromium` is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextmanager
def visit(browser, site, *, role=None, expected=(), **options):
    """`expected` holds parts of the console errors that the test means to cause."""
    options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-GB", **options}
    context = browser.new_context(base_url=site.url, **options)
    context.set_default_timeout(PATIENCE_MS)
    page, errors, requests = context.new_page(), [], []
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    try:
        if role:
            site.run("user", role, "--role", role, "--password-stdin", input=PASSWORD)
            page.goto("/login")
            page.get_by_label("Name").fill(role)
            page.get_by_label("Password").fill(PASSWORD)
            press(page, "Sign in")
            page.wait_for_url("/")
        yield page
    finally:
        context.close()
    assert [error for error in errors if not any(part in error for part in expected)] == []
    assert [url for url in requests if not url.startswith(f"{site.url}/")] == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def open_drawn(page, path):
    response = page.goto(path)
    page.wait_for_function(
        "() => [...document.querySelectorAll('.chart')].every(c => c._fullLayout)"
    )
    if path == "/api-docs":
        page.wait_for_selector(".opblock")
    return response
