"""Puts streamed Chat Completions calls together, however a server numbers and repeats them."""

from msgspec import Struct

from routeproof_client.wire.loose import Object, count, dump, obj, parse, string
from routeproof_client.wire.reply import Call, made_up_id

_OWN_FIELDS = ("index", "id", "type", "function")
_MAX_TRIES = 64


class _Draft(Struct):
    id: str = ""
    name: str = ""
    pieces: list[str] = []
    extra: Object = {}  # Such as Gemini's thought signature.
    repeats: bool = False  # It took over an index from a call to the same tool.
    tries: int = 0

    def is_whole(self) -> bool:
        return isinstance(parse("".join(self.pieces)), dict)

    def seems_done(self) -> bool:
        """The same in mid-stream, where parsing at every delta would take quadratic time."""
        if not self.pieces or not self.pieces[-1].rstrip().endswith("}"):
            return False
        self.tries += 1
        return self.tries <= _MAX_TRIES and self.is_whole()

    def arguments(self) -> str:
        pieces = self.pieces
        if len(pieces) > 1 and not self.is_whole():
            # A placeholder before or after the real arguments, or all of them sent once more.
            if pieces[0].strip() == "{}":
                pieces = pieces[1:]
            if len(pieces) > 1 and pieces[-1] in ("{}", "".join(pieces[:-1])):
                pieces = pieces[:-1]
        return "".join(pieces)


class CallDeltas:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._at: dict[int | None, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}

    def add(self, delta: Object, whole: bool) -> None:
        function = obj(delta.get("function"))
        call_id, name = string(delta.get("id")), string(function.get("name"))
        piece = function.get("arguments")
        piece = piece if isinstance(piece, str) else "" if piece is None else dump(piece)
        index = count(delta.get("index"))

        draft = self._at.get(index)
        if index is None:
            draft = self._by_id.get(call_id) or (self._drafts[-1] if self._drafts else None)
        elif draft is None and not name and self._drafts and self._drafts[-1].name:
            # Some servers number each delta, not each call.
            draft = None if self._drafts[-1].seems_done() or call_id else self._drafts[-1]
        if whole or draft is None or _starts_another(draft, call_id, name, piece):
            draft = _Draft(repeats=not whole and draft is not None and draft.name == name)
            self._drafts.append(draft)
        self._at[index] = draft

        if call_id and not draft.id:
            draft.id = call_id
            self._by_id[call_id] = draft
        if name != draft.name:
            draft.name = name if name.startswith(draft.name) else draft.name + name
        if piece:
            draft.pieces.append(piece)
        draft.extra |= {k: v for k, v in delta.items() if k not in _OWN_FIELDS and v is not None}

    def finish(self) -> list[tuple[Call, Object]]:
        """Each call, with the fields of its own that must go back with it."""
        return [
            (Call.of(draft.id or made_up_id(position), draft.name, draft.arguments()), draft.extra)
            for position, draft in enumerate(self._drafts)
            if draft.pieces or (draft.name and not draft.repeats)
        ]


def _starts_another(draft: _Draft, call_id: str, name: str, piece: str) -> bool:
    """Servers that give every call one index, or none, leave only the content to tell by."""
    if not name or not draft.name or piece.lstrip()[:1] not in ("", "{"):
        return False
    new_id = bool(call_id) and call_id != draft.id
    if name != draft.name:
        return new_id or draft.seems_done()
    if draft.pieces == ["{}"] or not draft.seems_done():
        return False
    return new_id or piece not in ("", "{}", "".join(draft.pieces))
