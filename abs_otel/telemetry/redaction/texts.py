"""One text redacted, with the JSON inside it. Each part of a history is read once, however often it comes."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import re2

from abs_otel.errors import InputError
from abs_otel.json_text import is_json
from abs_otel.re2_patterns import quiet_options
from abs_otel.telemetry.redaction import credentials, tokens
from abs_otel.telemetry.redaction import presets as find
from abs_otel.telemetry.redaction.escapes import Unescaped
from abs_otel.telemetry.redaction.hints import Hints, Item

Redacted = tuple[str, tuple[str, ...]]  # with the tokens in it


class _Kind(NamedTuple):
    find: Callable[[str, str], Iterator[tuple[int, int]]]
    tokenize: Callable[[bytes, str], str]
    hint: str = ""  # an RE2 pattern that matches wherever `find` might, even through escapes


_PRESETS = {
    "email": _Kind(find.emails, tokens.email_token, find.EMAIL_HINT),
    "card": _Kind(find.cards, tokens.token, find.CARD_HINT),
    "phone": _Kind(find.phones, tokens.phone_token, find.PHONE_HINT),
    "credential": _Kind(credentials.credentials, tokens.token, credentials.HINT),
}
_PHONE = _PRESETS["phone"]
_JSON_START = re.compile(r'\s*[\[{"]')
_JSON_SCALAR = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<key>\s*:)?|(?P<number>[0-9.]+)(?:[eE][-+]?[0-9]+)?')
_OBJECT, _MESSAGE = '{"', '{"role"'
_LONG = 500
# What follows `{"` where that is the end of a string, and no object.
_AFTER_A_STRING = frozenset(("", *",:]} \t\r\n"))
_JSON_DEPTH = 8
_KEPT = 4 << 20  # characters
_ENTRY = 200


class _Remembered(dict[Any, Redacted]):
    """By a text, or by a tuple that starts with one."""

    def __init__(self, read: Callable[[Any], Redacted]) -> None:
        self._read, self._size = read, 0

    def __missing__(self, key: Any) -> Redacted:
        if self._size > _KEPT:
            self.clear()
            self._size = 0
        self[key] = found = self._read(key)
        self._size += len(key if type(key) is str else key[0]) + _ENTRY
        return found


class TextRedactor:
    def __init__(self, presets: Iterable[str], patterns: Iterable[str], key: bytes) -> None:
        chosen = set(presets)
        if unknown := chosen - _PRESETS.keys():
            raise InputError(f"monitor.redact.presets: {min(unknown)!r} is not one of {', '.join(_PRESETS)}")
        self._key, self._by_label = key, "credential" in chosen
        self._presets = [preset for name, preset in _PRESETS.items() if name in chosen]
        self._patterns = [_Kind(partial(_matches, _compile(pattern)), tokens.token) for pattern in patterns]
        self._hints = Hints([preset.hint for preset in self._presets])
        self._written_phones = Hints([find.WRITTEN_PHONE_HINT]) if "phone" in chosen else None
        self._scalars = _Remembered(lambda arguments: self.redact(*arguments))
        self._objects = [_Remembered(partial(self._object, depth)) for depth in range(_JSON_DEPTH)]
        self._messages = [_Remembered(partial(self._message, depth)) for depth in range(_JSON_DEPTH)]

    def may_be_in(self, protobuf: bytes) -> bool:
        return bool(self._patterns) or self._hints.in_protobuf(protobuf)

    def suspects(self, items: Collection[Item]) -> Collection[Item]:
        """Leaves out only those that have nothing to replace."""
        return items if self._patterns else self._hints.suspects(items)

    def redact(self, text: str, label: str = "", depth: int = 0) -> Redacted:
        """`label` is the key that the text stands under."""
        may_be_json = depth < _JSON_DEPTH and _JSON_START.match(text)
        if may_be_json and len(text) > _LONG and _MESSAGE in text and is_json(text):
            return self._history(text.split(_MESSAGE), label, depth)
        if not (kinds := self._kinds(text, label)):
            return text, ()
        if may_be_json and is_json(text):
            return self._json(text, label, depth)
        unescaped = Unescaped(text)
        seen = unescaped.text
        changes: dict[int, str] = {}
        claimed: set[int] = set()
        places = []
        for kind in kinds:
            for start, end in kind.find(seen, label):
                known = len(changes)
                for place, character in enumerate(kind.tokenize(self._key, seen[start:end]), start):
                    if character.isalnum() and place not in claimed:
                        changes[place] = character
                claimed.update(range(start, end))
                places += [(start, end)] * (len(changes) > known)
        if not changes:
            return text, ()
        return unescaped.rewritten(changes), tuple(unescaped.excerpt(*place, changes) for place in places)

    def _kinds(self, text: str, label: str) -> list[_Kind]:
        presets, hits = self._presets, self._hints.in_text(text)
        if self._by_label and credentials.shortest_under(label):
            hits.append(len(presets) - 1)
        if not hits:
            return self._patterns
        kinds = [kind for at, kind in enumerate(presets) if at in hits]
        if (
            self._written_phones
            and _PHONE in kinds
            and not (find.may_name_a_phone(label) or self._written_phones.in_text(text))
        ):
            kinds.remove(_PHONE)
        return kinds + self._patterns

    def _history(self, messages: list[str], label: str, depth: int) -> Redacted:
        head = self._json(messages[0], label, depth)
        texts, found = zip(head, *map(self._messages[depth].__getitem__, messages[1:]), strict=True)
        return "".join(texts), tuple(chain.from_iterable(found))

    def _message(self, depth: int, rest: str) -> Redacted:
        return self._json(_MESSAGE + rest, "", depth)

    def _json(self, text: str, label: str, depth: int) -> Redacted:
        """Split where objects open, since each starts with a key of its own and so needs no context."""
        head, *objects = text.split(_OBJECT)
        if not objects or not _AFTER_A_STRING.isdisjoint([each[:1] for each in objects]):
            return self._scan(text, label, depth)
        texts, found = zip(self._scan(head, label, depth), *map(self._objects[depth].__getitem__, objects), strict=True)
        return ("".join(texts), tuple(chain.from_iterable(found))) if any(found) else (text, ())

    def _object(self, depth: int, rest: str) -> Redacted:
        return self._scan(text, "", depth) if self._kinds(text := _OBJECT + rest, "") else (text, ())

    def _scan(self, text: str, label: str, depth: int) -> Redacted:
        """One scalar at a time, so that no pattern can reach the syntax, and the layout stays."""
        made: list[str] = []

        def scalar(found: re.Match[str]) -> str:
            nonlocal label
            literal, is_key, number = found.groups()
            if number:
                redacted, own = self._scalars[whole := number.removesuffix(".0"), label, _JSON_DEPTH]
                made.extend(own)
                return redacted + found[0][len(whole) :]
            value = json.loads(literal, strict=False) if "\\" in literal else literal[1:-1]
            redacted, own = self._scalars[value, "" if is_key else label, depth + 1]
            if is_key:
                label = value
            if not own:
                return found[0]
            made.extend(own)
            # Half a character cannot be encoded, so it goes back to being an escape.
            literal = json.dumps(redacted, ensure_ascii=literal.isascii()).encode("utf-8", "backslashreplace").decode()
            return str(literal + (is_key or ""))

        return _JSON_SCALAR.sub(scalar, text), tuple(made)


def _compile(pattern: str) -> Any:
    try:
        return re2.compile(pattern, quiet_options())
    except re2.error as error:
        reason = error.args[0].decode("utf-8", "replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise InputError(f"monitor.redact.patterns: {pattern!r} is not an RE2 pattern ({reason})") from None


def _matches(pattern: Any, text: str, label: str) -> Iterator[tuple[int, int]]:
    group = pattern.groupindex.get("value", 0)
    return (found.span(group) for found in pattern.finditer(text) if found[group])
