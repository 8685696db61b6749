"""Protobuf attributes and log bodies as Python values, each parsed once however often it repeats."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from abs_otel.telemetry.otlp import protobuf_schema as schema
from abs_otel.telemetry.record_fields import TOO_DEEP, Unusable
from abs_otel.telemetry.records import UNREADABLE, Attributes

FAULTS = (Unusable, DecodeError, RecursionError)

# Bytes that outlast a request. More would push other things out of the processor's caches.
_KEPT = 1 << 20
_ENTRY = 200  # what Python adds to each

_New = list[tuple[str, Any]]


class _Values(dict[bytes, Any]):
    __slots__ = ("nesting", "new", "size")

    def __init__(self, nesting: int, new: _New | None = None) -> None:
        self.nesting, self.new, self.size = nesting, new, 0

    def __missing__(self, raw: bytes) -> Any:
        value = _value(schema.parse_value(raw), self.nesting)
        if self.new is not None:
            self.new.append(("", value))
        self[raw] = value
        self.size += len(raw) + _ENTRY
        return value


class AttributeCache(dict[bytes, tuple[Any, Any]]):
    """Attributes by their bytes, as key and value. The key is None if there is no value.

    Most repeat from span to span, as do the messages of a history, and those run no Python at all. So records share
    lists and dicts, and nobody may change one.
    """

    __slots__ = ("_earlier", "_items", "_nesting", "_new", "_size", "bodies")

    def __init__(self, nesting: int, new: _New | None = None) -> None:
        """`new` gets each attribute and log body before any record does, and again if it is parsed again."""
        self._nesting, self._new, self._size = nesting, new, 0
        self._earlier: dict[bytes, tuple[Any, Any]] = {}  # so that what keeps coming stays one object
        self._items, self.bodies = _Values(nesting - 1), _Values(nesting, new)

    def read(self, raw: Iterable[bytes]) -> Attributes:
        attributes = dict(map(self.__getitem__, raw))
        attributes.pop(None, None)
        return attributes

    def only_texts(self, raw: Iterable[bytes]) -> Attributes:
        attributes: Attributes = {UNREADABLE: True}
        for one in raw:
            with suppress(*FAULTS):
                attributes |= {key: value for key, value in self.read([one]).items() if type(value) is str}
        return attributes

    def trim(self) -> None:
        if self._size + self._items.size + self.bodies.size > _KEPT:
            self._earlier = self.copy()
            self.clear()
            self._size, self._items, self.bodies = 0, _Values(self._nesting - 1), _Values(self._nesting, self._new)

    def __missing__(self, raw: bytes) -> tuple[Any, Any]:
        if (item := self._earlier.get(raw)) is None:
            pair = schema.parse_attribute(raw)
            message = pair.value
            text = message.text
            value = text.decode("utf-8", "replace") if text else message.integer or self._other(message)
            item = None if value is None else pair.key.decode("utf-8", "replace"), value
            if self._new is not None and item[0] is not None:
                self._new.append(item)
        self[raw] = item
        self._size += len(raw) + _ENTRY
        return item

    def _other(self, message: Any) -> Any:
        if message.HasField("list") and self._nesting > 0:
            return list(map(self._items.__getitem__, message.list.values[:]))
        return _value(message, self._nesting)


cache_for = lru_cache(maxsize=2)(AttributeCache)
"""By the limit on nesting. Threads may share one: an entry that is lost is only parsed again."""


def _value(message: Any, nesting: int) -> Any:
    if type(message) is bytes:
        message = schema.parse_value(message)
    if text := message.text:
        return text.decode("utf-8", "replace")
    match kind := message.WhichOneof("kind"):
        case "map" | "list" if nesting <= 0:
            raise Unusable(TOO_DEEP)
        case "map":
            found = {}
            for pair in message.map.pairs[:]:
                if (value := _value(pair.value, nesting - 1)) is not None:
                    found[pair.key.decode("utf-8", "replace")] = value
            return found
        case "list":
            return [_value(item, nesting - 1) for item in message.list.values[:]]
        case "text":
            return ""
        case "real":
            return message.real if math.isfinite(message.real) else None
        case _:
            return kind and getattr(message, kind)
