"""Compares what a model wrote with what a case expects, forgiving only form."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any

import re2

_PLAINER = str.maketrans(
    {
        **dict.fromkeys("‐‑‒–—―−", "-"),
        **dict.fromkeys("‘’", "'"),
        **dict.fromkeys("“”", '"'),
        **dict.fromkeys("*`\\\u200b\u2060\u00ad"),
    }
)
_THOUSANDS = re.compile(r"(?<=\d)[,\u202f\u2009](?=\d{3}(?!\d))")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_ONLY_WHEN_WHOLE = ("required", "minProperties", "dependentRequired", "dependencies", "not", "if")


def normalise(text: str) -> str:
    """Drops letter case, Markdown emphasis, typographic signs and thousands separators."""
    text = unicodedata.normalize("NFKC", _THOUSANDS.sub("", text))
    return " ".join(text.translate(_PLAINER).casefold().split())


def contains(normalised: str, phrase: str) -> bool:
    """A number must stand whole: 42 is not in 1425, nor in 42.5."""
    phrase = normalise(phrase)
    at = normalised.find(phrase)
    while at >= 0:
        end = at + len(phrase)
        before, after = normalised[max(at - 2, 0) : at], normalised[end : end + 20]
        goes_on = r"0*[1-9]" if re.search(r"\d\.\d+$", phrase[-40:]) else r"\d|\.0*[1-9]"
        starts_late = phrase[0].isdigit() and re.search(r"\d\.?$", before)
        if not starts_late and not (phrase[-1].isdigit() and re.match(goes_on, after)):
            return True
        at = normalised.find(phrase, at + 1)
    return False


def words(text: str) -> list[str]:
    return _WORD.findall(normalise(text))


def token_f1(answer: str, reference: str) -> float:
    given, wanted = Counter(words(answer)), Counter(words(reference))
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


@lru_cache(maxsize=512)
def pattern(regex: str) -> Any:
    """RE2 runs in linear time, so no pattern can hang a worker."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(regex, options)
    except re2.error as error:
        said = error.args[0].decode(errors="replace")
        raise ValueError(
            f"This is not an RE2 pattern ({said}). RE2 has no look-around or back-references."
        ) from None


def fits(expected: Any, given: Any, exact: bool = False) -> bool:
    """Whether the given arguments hold the expected ones."""
    if isinstance(expected, dict):
        return isinstance(given, dict) and all(
            fits(value, given.get(key), exact) for key, value in expected.items()
        )
    if isinstance(expected, list):
        if not isinstance(given, list) or len(given) != len(expected):
            return False
        if all(fits(*pair, exact) for pair in zip(expected, given, strict=True)):
            return True
        return not exact and _fits_in_any_order(expected, given)
    if isinstance(expected, str) and isinstance(given, str) and not exact:
        return _folded(expected) == _folded(given)
    return isinstance(expected, bool) == isinstance(given, bool) and bool(expected == given)


def _folded(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).casefold().split()


def _fits_in_any_order(expected: list[Any], given: list[Any]) -> bool:
    left = list(given)
    for item in sorted(expected, key=detail_of, reverse=True):
        place = next((n for n, other in enumerate(left) if fits(item, other)), None)
        if place is None:
            return False
        del left[place]
    return True


def detail_of(value: Any) -> int:
    """How much a subset asks for. The most demanding is matched first, so none is starved."""
    return 1 + sum(map(detail_of, value.values())) if isinstance(value, dict) else 1


def without_required(schema: Any) -> Any:
    """The schema that any subset of valid arguments meets."""
    if isinstance(schema, list):
        return [without_required(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    relaxed = {}
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            relaxed[key] = {name: without_required(inner) for name, inner in value.items()}
        elif key in ("enum", "const"):
            relaxed[key] = value
        elif key not in _ONLY_WHEN_WHOLE:
            relaxed["anyOf" if key == "oneOf" else key] = without_required(value)
    return relaxed
