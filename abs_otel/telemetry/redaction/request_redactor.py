"""Redacts a stream of protobuf requests at a cost that follows their new attributes."""

from collections.abc import Iterable
from typing import Any

from abs_otel.telemetry.otlp.protobuf_values import AttributeCache
from abs_otel.telemetry.records import Attributes, Record, Span
from abs_otel.telemetry.redaction.hints import Item
from abs_otel.telemetry.redaction.redactor import Redactor

_KEPT = 4 << 20  # characters
_ENTRY = 400


class RequestRedactor(Redactor):
    """For records that were decoded with its `cache`, which gives a repeated value as one object. For one thread."""

    def __init__(self, presets: Iterable[str], patterns: Iterable[str], key: bytes, nesting: int) -> None:
        super().__init__(presets, patterns, key)
        self._nesting = nesting
        self.skipped_a_secret = False  # the last request has one that is in none of its records
        self._start_anew()

    def _start_anew(self) -> None:
        self._new: list[Item] = []
        self._skipped: list[Item] = []
        self.cache = AttributeCache(self._nesting, self._new, self._skipped)
        # By a value's identity and its key: the item that replaces it, its tokens, and the value, to hold its identity.
        self._changes: dict[int, dict[str, tuple[Item, list[str], Any]]] = {}
        self._changes_size = 0

    def redact(self, records: Iterable[Record]) -> list[Record]:
        try:
            self._examine_new()
            self._examine_skipped()
        except BaseException:
            # Its cache holds what has not been examined, and the next request must not meet the same fault.
            self._start_anew()
            raise
        redacted = super().redact(records)
        # What the cache holds is not skipped again, so it must hold no secret of that kind.
        if self._changes_size > _KEPT or self.skipped_a_secret:
            self._start_anew()
        return redacted

    def _examine_new(self) -> None:
        for key, value in self._texts.suspects(self._new):
            made: list[str] = []
            item = self._text(key, "", made), self._value(value, key, made)
            if made:
                self._changes.setdefault(id(value), {})[key] = item, made, value
                self._changes_size += 2 * (len(key) + len(str(value))) + _ENTRY
        self._new.clear()

    def _examine_skipped(self) -> None:
        made: list[str] = []
        for key, value in self._skipped:
            self._text(key, "", made)
            self._value(value, key, made)
        self.skipped_a_secret = bool(made)
        self._skipped.clear()

    def _is_clean(self, record: Record) -> bool:
        if type(record) is not Span or record.events or record.trace_state or ("", record.name) not in self._clean:
            return False
        return not self._changes or self._changes.keys().isdisjoint(map(id, record.attributes.values()))

    def _own_attributes(self, attributes: Attributes, made: list[str]) -> Attributes:
        changes, before = self._changes, len(made)
        if changes.keys().isdisjoint(map(id, attributes.values())):
            return attributes
        items = [self._item(item, made) if id(item[1]) in changes else item for item in attributes.items()]
        return dict(items) if len(made) > before else attributes

    def _body(self, body: Any, made: list[str]) -> Any:
        return self._item(("", body), made)[1] if id(body) in self._changes else body

    def _item(self, item: Item, made: list[str]) -> Item:
        if (change := self._changes[id(item[1])].get(item[0])) is None:
            return item
        made += change[1]
        return change[0]
