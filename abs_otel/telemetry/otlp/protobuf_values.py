"""Protobuf attributes and log bodies as Python values, each parsed once however often it repeats."""

import math
from collections import deque
from collections.abc import Iterable, MutableSequence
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

_Items = MutableSequence[tuple[str, Any]]
_NOT_KEPT: _Items = deque(maxlen=0)


class _Values(dict[bytes, Any]):
    __slots__ = ("nesting", "new", "size", "skipped")

    def __init__(self, nesting: int, new: _Items, skipped: _Items) -> None:
        self.nesting, self.new, self.skipped, self.size = nesting, new, skipped, 0

    def __missing__(self, raw: bytes) -> Any:
        value = _value(schema.parse_value(raw), self.nesting, self.skipped)
        self.new.append(("", value))
        self[raw] = value
        self.size += len(raw) + _ENTRY
        return value


class AttributeCache(dict[bytes, tuple[Any, Any]]):
    """Attributes by their bytes, as key and value. The key is None if there is no value.

    Most repeat from span to span, as do the messages of a history, and those run no Python at all. So records share
    lists and dicts, and nobody may change one.
    """

    __slots__ = ("_earlier", "_items", "_nesting", "_new", "_size", "bodies", "skipped")

    def __init__(self, nesting: int, new: _Items = _NOT_KEPT, skipped: _Items = _NOT_KEPT) -> None:
        """`new` gets each attribute and log body before any record does, and again if it is parsed again.

        `skipped` gets what no record will have: a key with no value, and a value whose key comes again.
        """
        self._nesting, self._new, self.skipped = nesting, new, skipped
        self._earlier: dict[bytes, tuple[Any, Any]] = {}  # so that what keeps coming stays one object
        self._start_anew()

    def _start_anew(self) -> None:
        self.clear()
        self._size, self._items = 0, _Values(self._nesting - 1, _NOT_KEPT, self.skipped)
        self.bodies = _Values(self._nesting, self._new, self.skipped)

    def read(self, raw: list[bytes]) -> Attributes:
        attributes = dict(map(self.__getitem__, raw))
        if len(attributes) < len(raw):
            items = map(self.__getitem__, raw)
            self.skipped.extend((key, value) for key, value in items if attributes.get(key, value) is not value)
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
            self._start_anew()

    def __missing__(self, raw: bytes) -> tuple[Any, Any]:
        if (item := self._earlier.get(raw)) is None:
            pair = schema.parse_attribute(raw)
            message = pair.value
            text = message.text
            value = text.decode("utf-8", "replace") if text else message.integer or self._other(message)
            item = pair.key.decode("utf-8", "replace"), value
            if value is None:
                self.skipped.append(item)
                item = None, None
            else:
                self._new.append(item)
        self[raw] = item
        self._size += len(raw) + _ENTRY
        return item

    def _other(self, message: Any) -> Any:
        if message.HasField("list") and self._nesting > 0:
            return list(map(self._items.__getitem__, message.list.values[:]))
        return _value(message, self._nesting, self.skipped)


cache_for = lru_cache(maxsize=2)(AttributeCache)
"""By the limit on nesting. Threads may share one: an entry that is lost is only parsed again."""


def _value(message: Any, nesting: int, skipped: _Items) -> Any:
    if type(message) is bytes:
        message = schema.parse_value(message)
    if text := message.text:
        return text.decode("utf-8", "replace")
    match kind := message.WhichOneof("kind"):
        case "map" | "list" if nesting <= 0:
            raise Unusable(TOO_DEEP)
        case "map":
            found: Attributes = {}
            for pair in message.map.pairs[:]:
                key, value = pair.key.decode("utf-8", "replace"), _value(pair.value, nesting - 1, skipped)
                if value is None or key in found:
                    skipped.append((key, found.get(key)))
                if value is not None:
                    found[key] = value
            return found
        case "list":
            return [_value(item, nesting - 1, skipped) for item in message.list.values[:]]
        case "text":
            return ""
        case "real":
            return message.real if math.isfinite(message.real) else None
        case _:
            return kind and getattr(message, kind)
