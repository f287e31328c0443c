"""Reads a page without a browser: its tags, its charts, and what its form would post."""

import json
from html.parser import HTMLParser

import httpx2

from tests.pages.browser import PASSWORD


class Html(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.tags = []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append({**dict(attributes), "tag": tag, "text": ""})

    def handle_endtag(self, tag):
        self.tags.append({"tag": f"/{tag}", "text": ""})

    def handle_data(self, data):
        if self.tags:
            self.tags[-1]["text"] += data

    def all(self, tag, **wanted):
        return [t for t in self.tags if t["tag"] == tag and wanted.items() <= t.items()]

    @property
    def figures(self):
        """By the id of each chart."""
        charts = [tag["id"] for tag in self.all("div", role="img")]
        sources = [json.loads(tag["text"]) for tag in self.all("script", type="application/json")]
        return dict(zip(charts, sources, strict=True))

    def posts(self):
        """Every field as it stands, with line ends as a browser sends them."""
        form, select = {}, None
        for tag in self.tags:
            if tag["tag"] == "select":
                select = tag.get("name")
            elif tag["tag"] == "option" and select and ("selected" in tag or select not in form):
                form[select] = tag["value"]
            elif tag["tag"] == "textarea":
                form[tag["name"]] = tag["text"].removeprefix("\n").replace("\n", "\r\n")
            elif tag["tag"] == "input" and "name" in tag:
                if tag.get("type") not in ("checkbox", "radio"):
                    form[tag["name"]] = tag.get("value", "")
                elif "checked" in tag:
                    form.setdefault(tag["name"], []).append(tag.get("value", "on"))
        return form


def session(site, role):
    """A person signed in to a real server."""
    site.run("user", role, "--role", role, "--password-stdin", input=PASSWORD)
    person = httpx2.Client(base_url=site.url, headers={"Accept": "text/html"}, timeout=60)
    form = Html(person.get("/login")).posts() | {"username": role, "password": PASSWORD}
    assert person.post("/login", data=form).status_code == 302
    return person
