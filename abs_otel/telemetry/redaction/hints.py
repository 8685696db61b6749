"""Where nothing can be found, told by one quick search, so that the finders run on little."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import Any

import orjson

from abs_otel.re2_patterns import search_set
from abs_otel.telemetry.redaction import credentials, presets

Item = tuple[str, Any]  # a key and its value

_OBJECT = b'{"'  # no hint reaches across one
_LONG, _LONGER = 500, 4000
_END, _STEP = 64, 512
_KEPT = 1 << 20  # bytes


class Hints:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._in_text = search_set(patterns).Match
        self._in_protobuf = search_set([*patterns, credentials.KEY_HINT, presets.CARD_IN_PROTOBUF_HINT]).Match
        self._by_end: dict[bytes, bytes] = {}  # long texts with no hint, by their first and by their last bytes
        self._size = 0

    def in_text(self, text: str) -> list[int]:
        """The numbers of the patterns that match."""
        return self._in_text(text.encode(errors="replace")) or []

    def in_protobuf(self, data: bytes) -> bool:
        return bool(self._in_protobuf(data))

    def suspects(self, items: Collection[Item]) -> list[Item]:
        """All those whose key or value may have something to replace."""
        found, short, texts = [], [], []
        for item in items:
            key, value = item
            if type(value) is not str:
                try:
                    value = orjson.dumps(value).decode()
                except TypeError:  # bytes, or what is too deep or too large
                    found.append(item)
                    continue
            if len(value) > _LONG:
                if self._in_long(value.encode(errors="replace")):
                    found.append(item)
                    continue
                value = ""
            short.append(item)
            texts.append(f'{key}":\0{value}')
        if self.in_text("\0".join(texts)):
            found += [item for item, text in zip(short, texts, strict=True) if self.in_text(text)]
        return found

    def _in_long(self, text: bytes) -> bool:
        """A request to a model starts and ends as the last one did, so only its middle is searched."""
        if len(text) < _LONGER:
            return bool(self._in_text(text))
        head, tail, start, end = text[:_END], text[-_END:], 0, len(text)
        if known := self._by_end.get(head):
            start = max(0, text.rfind(_OBJECT, 0, _same_at_start(text, memoryview(known))))
        if known := self._by_end.get(tail):
            end = text.find(_OBJECT, end - _same_at_end(text, memoryview(known))) % (end + 1)
        if start < end and self._in_text(text[start:end]):
            return True
        if self._size > _KEPT:
            self._by_end, self._size = {}, 0
        self._by_end[head] = self._by_end[tail] = text
        self._size += len(text)
        return False


def _same_at_start(text: bytes, other: memoryview) -> int:
    lengths = range(_STEP, len(other), _STEP)
    return _STEP * bisect_left(lengths, True, key=lambda length: not text.startswith(other[:length]))


def _same_at_end(text: bytes, other: memoryview) -> int:
    lengths = range(_STEP, len(other), _STEP)
    return _STEP * bisect_left(lengths, True, key=lambda length: not text.endswith(other[-length:]))
