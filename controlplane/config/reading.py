"""Reads and writes YAML as people mean it: `no` is a word, and `3.10` keeps its zero."""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from routes.validation import Invalid, Written

MAX_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 60
MAX_VALUES = 200_000  # With aliases expanded, as for MAX_TEXT.
MAX_TEXT = 4 * MAX_BYTES

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})$")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$")
_BOOLEANS = {"true": True, "false": False}
_YAML_1_1_BOOLEANS = {
    spelling: value
    for word, value in {"yes": True, "on": True, "no": False, "off": False}.items()
    for spelling in (word, word.title(), word.upper())
}


class _Unquoted(str):
    """A bare `yes`, `no`, `on` or `off`: text to us, and a boolean in YAML 1.1."""


def as_yaml_1_1(value: Any) -> Any:
    """The same data as a program that uses PyYAML sees it, where a bare `no` is false."""
    if isinstance(value, dict):
        return {key: as_yaml_1_1(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_yaml_1_1(item) for item in value]
    return Written(_YAML_1_1_BOOLEANS[value], str(value)) if isinstance(value, _Unquoted) else value


def read_yaml(source: bytes | str) -> Any:
    if len(source) > MAX_BYTES:
        raise Invalid(("", f"This is over the limit of {MAX_BYTES // 2**20} MB."))
    try:
        return _Reader(yaml.parse(source, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        advice = _syntax(error, source if isinstance(source, bytes) else source.encode())
        raise _at(error.problem_mark, f"This is not valid YAML: {advice}") from None
    except (yaml.YAMLError, UnicodeError):
        raise Invalid(("", "This is not UTF-8 text. Save the file as UTF-8.")) from None


def write_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Text such as `1e3` must be quoted, or it would be read back as a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _DECIMAL, list("-+.0123456789"))
_Dumper.add_representer(_Unquoted, lambda dumper, text: dumper.represent_str(str(text)))


class _Reader:
    """Builds data from the parser's events, so that each limit holds before memory is spent."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.values = self.text = self.deepest = 0

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self.value(next(self.events), 0)
                if found is not None and value is not None:
                    raise _at(event.start_mark, "Join the parts: `---` starts a second document.")
                found = found if value is None else value
        return found

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _at(event.start_mark, f"Define `&{event.anchor}` before this alias.")
            result, values, text, height = self.anchors[event.anchor or ""]
            self.spend(event, values, text, depth + height)
            return result
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise _at(event.start_mark, "Tags are not supported. Quote text that starts with `!`.")

        values, text, outer, self.deepest = self.values, self.text, self.deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            self.spend(event, 1, len(event.value), depth)
            literal = event.style or (event.tag or "").endswith(":str")
            result = event.value if literal else _scalar(event.value)
        else:
            self.spend(event, 1, 0, depth)
            if isinstance(event, yaml.SequenceStartEvent):
                result = [self.value(item, depth + 1) for item in self.items()]
            else:
                result = self.mapping(depth + 1)
        if event.anchor:
            size = (self.values - values, self.text - text, self.deepest - depth)
            self.anchors[event.anchor] = (result, *size)
        self.deepest = max(outer, self.deepest)
        return result

    def items(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self.items():
            if not isinstance(event, yaml.ScalarEvent):
                raise _at(event.start_mark, "A key must be text. Quote text that starts with `{`.")
            value = self.value(next(self.events), depth)
            if event.value == "<<" and not event.style:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise _at(event.start_mark, "`<<` merges a mapping, or a list of them.")
                    merged = part | merged
            elif event.value in own:
                raise _at(event.start_mark, f"`{event.value[:60]}` is given twice. Keep one.")
            else:
                own[event.value] = value
        return merged | own

    def spend(self, event: Any, values: int, text: int, depth: int) -> None:
        self.values += values
        self.text += text
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _at(event.start_mark, f"This is nested more than {MAX_DEPTH} deep.")
        if self.values > MAX_VALUES or self.text > MAX_TEXT:
            limits = f"{MAX_VALUES:,} values or {MAX_TEXT // 2**20} MB"
            raise _at(event.start_mark, f"With aliases expanded, this is over {limits}.")


def _scalar(text: str) -> Any:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return Written(_BOOLEANS[text.lower()], text)
    if _INTEGER.match(text):
        return Written(int(text), text)
    if _DECIMAL.match(text) and math.isfinite(float(text)):
        return Written(float(text), text)
    return _Unquoted(text) if text in _YAML_1_1_BOOLEANS else text


def _syntax(error: yaml.MarkedYAMLError, source: bytes) -> str:
    problem = error.problem or ""
    if source.lstrip().startswith(b"```"):
        return "remove the code fence (```) around it."
    if pasted := re.search(rb"(^ *|:|-)\xc2\xa0", source, re.MULTILINE):
        line = source.count(b"\n", 0, pasted.end()) + 1
        return f"{problem}. Line {line} has a no-break space, as pasting brings. Type a plain one."
    if "cannot start any token" in problem or "tab character" in problem:
        return f"{problem}. Indent with spaces, not tabs, and quote text that starts with a symbol."
    return f"{problem}. Check the indentation, and quote text that holds `: `."


def _at(mark: Any, message: str) -> Invalid:
    return Invalid((f"line {mark.line + 1}" if mark else "", message))
