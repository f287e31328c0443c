"""`http-json`: any JSON API, such as web search, asked by a template and read by a JMESPath."""

from codecs import BOM_UTF8
from typing import Any
from urllib.parse import quote

import jmespath
import msgspec

from evaluations.probing.dialect import merged
from evaluations.probing.target import Target, with_query
from evaluations.probing.transport import Exchange
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import Reply, retry_after
from routeproof_client.wire.errors import classify, error_in
from routeproof_client.wire.loose import NOT_JSON, dump, excerpt, obj, parse
from routes.specs import HttpRequest, RouteSpec

_PROMPT = "{{prompt}}"


def request(target: Target, prompt: str) -> tuple[str, str, bytes | None]:
    """The prompt goes into values after parsing, so it can never change the request's shape."""
    template = target.route.request or HttpRequest()
    url = target.provider.base_url
    if path := template.path.replace(_PROMPT, quote(prompt, safe="")):
        url = f"{url.rstrip('/')}/{path.lstrip('/')}"
    url = with_query(url, _filled(template.query, prompt))
    body = _filled(template.body, prompt)
    if target.route.extra_body and template.method == "POST" and not isinstance(body, list | str):
        body = merged(obj(body), target.route.extra_body)
    return template.method, url, None if body is None else msgspec.json.encode(body)


def _filled(template: Any, prompt: str) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, prompt) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, prompt) for value in template]
    return template.replace(_PROMPT, prompt) if isinstance(template, str) else template


def reply(route: RouteSpec, done: Exchange) -> Reply:
    if done.failure or done.status is None:
        return Reply()
    document = parse(done.body.removeprefix(BOM_UTF8))
    error = error_in(document)
    if done.status >= 300 or error:
        error = error or obj(document) or {"message": done.body[:2000].decode(errors="replace")}
        wait = retry_after(done.headers, error)
        return Reply(failure=classify(done.status, error), retry_after_s=wait)
    if document is NOT_JSON:
        said = excerpt(done.body[:1000].decode(errors="replace"))
        return Reply(failure=Verdict("malformed_response", f"The reply is not JSON: {said}"))
    try:
        result = jmespath.search(route.result, document) if route.result else document
        text = result if isinstance(result, str) else dump(result)
    except (ValueError, TypeError, RecursionError):
        said = f"`{route.result}` cannot be applied to this reply."
        return Reply(failure=Verdict("malformed_response", said))
    if result in (None, "", [], {}):
        said = f"`{route.result or '@'}` finds nothing in the reply."
        return Reply(failure=Verdict("empty_reply", said))
    return Reply(text=text)
