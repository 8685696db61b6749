"""OTLP protobuf to records. Every span passes through here, so the code is written for speed."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from abs_otel.telemetry import wire
from abs_otel.telemetry.fields import LATEST, NO_ID, TOO_DEEP, Unusable, reject
from abs_otel.telemetry.records import UNREADABLE, Attributes, Batch, Event, Log, Span

_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)
_STATUS_ERROR = 2
_AFTER_KEY_TAG = b"\x0b"
_UNREADABLE = (Unusable, DecodeError, RecursionError)
_DAMAGED = "a record is not valid protobuf"


def read_request(signal: str, body: bytes, nesting: int, wanted: frozenset[str] | None) -> Batch:
    """Raises DecodeError if the envelope is unreadable."""
    batch = Batch([])
    known, bodies = _KnownAttributes(nesting), _KnownValues(nesting)
    for group in (wire.parse_traces if signal == "traces" else wire.parse_logs)(body).groups:
        scopes = group.scopes or group.old_scopes
        try:
            resource = known.read(group.resource.attributes)
        except _UNREADABLE as error:
            reject(batch, _reason(error), sum(len(scoped.records) for scoped in scopes))
            continue
        for scoped in scopes:
            scope = scoped.scope.name.decode("utf-8", "replace")
            if signal == "traces":
                _read_spans(batch, scoped.records, resource, scope, known, wanted)
                continue
            for log in scoped.records:
                try:
                    attributes, said = known.read(log.attributes[:]), bodies[log.body]
                except _UNREADABLE as error:
                    reject(batch, _reason(error))
                    attributes, said = known.salvage(log.attributes[:]), None
                batch.records.append(_log(log, said, attributes, resource, scope))
    return batch


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, Unusable) else _DAMAGED


class _KnownValues(dict[bytes, Any]):
    """One request's values by their bytes, since every model call repeats the messages before it."""

    __slots__ = ("nesting",)

    def __init__(self, nesting: int) -> None:
        self.nesting = nesting

    def __missing__(self, raw: bytes) -> Any:
        self[raw] = value = _value(raw, self.nesting)
        return value


class _KnownAttributes(dict[bytes, tuple[str | None, Any]]):
    """One request's attributes by their bytes. Most repeat from span to span, and those run no Python at all."""

    __slots__ = ("list_items", "nesting")

    def __init__(self, nesting: int) -> None:
        self.nesting, self.list_items = nesting, _KnownValues(nesting - 1)

    def read(self, raw: Iterable[bytes]) -> Attributes:
        attributes: dict[Any, Any] = dict(map(self.__getitem__, raw))
        attributes.pop(None, None)
        return attributes

    def salvage(self, raw: Iterable[bytes]) -> Attributes:
        attributes: Attributes = {UNREADABLE: True}
        for one in raw:
            with suppress(*_UNREADABLE):
                attributes |= {key: value for key, value in self.read([one]).items() if type(value) is str}
        return attributes

    def __missing__(self, raw: bytes) -> tuple[str | None, Any]:
        pair = wire.parse_attribute(raw)
        message = pair.value
        text = message.text
        value = text.decode("utf-8", "replace") if text else message.integer or self._other(message)
        self[raw] = item = (None if value is None else pair.key.decode("utf-8", "replace"), value)
        return item

    def _other(self, message: Any) -> Any:
        if message.HasField("list") and self.nesting > 0:
            return list(map(self.list_items.__getitem__, message.list.values[:]))
        return _value(message, self.nesting)


def _read_spans(
    batch: Batch,
    spans: Any,
    resource: Attributes,
    scope: str,
    known: _KnownAttributes,
    wanted: frozenset[str] | None,
) -> None:
    add = batch.records.append
    head, none_wanted = _sieve(wanted or frozenset())
    for span in spans:
        trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_id
        if len(trace_id) != 16 or len(span_id) != 8 or trace_id == _NO_TRACE or span_id == _NO_SPAN:
            reject(batch, NO_ID)
            continue
        start, end = span.start, span.end
        record = Span(
            trace_id.hex(),
            span_id.hex(),
            parent_id.hex() if len(parent_id) == 8 and parent_id != _NO_SPAN else "",
            span.name.decode("utf-8", "replace"),
            start if start < LATEST else LATEST,
            end if end < LATEST else LATEST,
            {},
            resource,
            scope,
        )
        raw = span.attributes[:]  # a slice is quicker to walk than the container
        dropped = span.dropped + span.dropped_events
        # Protobuf lets a value come before its key, and then the head says nothing.
        if dropped or not wanted or not none_wanted(map(head, raw)) or (raw and max(raw) > _AFTER_KEY_TAG):
            try:
                record.attributes, record.dropped = known.read(raw), dropped
                _read_details(record, span, known)
            except _UNREADABLE as error:
                reject(batch, _reason(error))
                record.attributes = known.salvage(raw)
        add(record)


@lru_cache(maxsize=8)
def _sieve(keys: frozenset[str]) -> tuple[Callable[[bytes], bytes], Callable[[Iterable[bytes]], bool]]:
    """A cut of an attribute's first bytes, and a test that no such head could be that of one of the keys."""
    encoded = [KeyValue(key=key).SerializeToString() for key in keys]
    head = itemgetter(slice(min(map(len, encoded), default=0)))
    return head, frozenset(map(head, encoded)).isdisjoint


def _read_details(record: Span, span: Any, known: _KnownAttributes) -> None:
    if (status := span.status) and status != b"\x18\x01":  # "OK" is too common to parse
        record.error = wire.parse_status(status).code == _STATUS_ERROR
    if state := span.trace_state:
        record.trace_state = state.decode("utf-8", "replace")
    if raw_events := span.events:
        events = [wire.parse_event(raw) for raw in raw_events]
        record.dropped += sum(event.dropped for event in events)
        record.events = tuple(
            Event(event.name.decode("utf-8", "replace"), min(event.time, LATEST), known.read(event.attributes))
            for event in events
        )


def _log(log: Any, body: Any, attributes: Attributes, resource: Attributes, scope: str) -> Log:
    trace_id, span_id = log.trace_id, log.span_id
    name = log.event_name.decode("utf-8", "replace") or attributes.get("event.name")
    return Log(
        trace_id.hex() if len(trace_id) == 16 and trace_id != _NO_TRACE else "",
        span_id.hex() if len(span_id) == 8 and span_id != _NO_SPAN else "",
        name if isinstance(name, str) else "",
        min(log.time or log.observed, LATEST),
        body,
        attributes,
        resource,
        scope,
        log.dropped,
    )


def _value(message: Any, nesting: int) -> Any:
    if type(message) is bytes:
        message = wire.parse_value(message)
    if text := message.text:
        return text.decode("utf-8", "replace")
    match kind := message.WhichOneof("kind"):
        case "map" | "list" if nesting <= 0:
            raise Unusable(TOO_DEEP)
        case "map":
            return {
                pair.key.decode("utf-8", "replace"): value
                for pair in message.map.pairs[:]
                if (value := _value(pair.value, nesting - 1)) is not None
            }
        case "list":
            return [_value(item, nesting - 1) for item in message.list.values[:]]
        case "text":
            return ""
        case "real":
            return message.real if math.isfinite(message.real) else None
        case _:
            return kind and getattr(message, kind)
