"""OTLP protobuf to records. Every span passes through here, so the code is written for speed."""

from collections.abc import Callable, Container, Iterable
from functools import lru_cache
from typing import Any

from abs_otel.telemetry.otlp import protobuf_schema as schema
from abs_otel.telemetry.otlp.protobuf_values import FAULTS, AttributeCache, cache_for
from abs_otel.telemetry.record_fields import LATEST, NO_ID, Unusable, reject, text
from abs_otel.telemetry.records import Attributes, Batch, Event, Log, Span

_NO_SPAN = bytes(8)
_STATUS_OK, _STATUS_ERROR = b"\x18\x01", 2
_KEY_TAG = 10
_MOST_REMEMBERED = 20_000
_DAMAGED = "a record is not valid protobuf"


def read_request(
    signal: str, body: bytes, nesting: int, wanted: Container[str] | None, own_cache: AttributeCache | None
) -> Batch:
    """Raises DecodeError if the envelope is unreadable."""
    batch, cache = Batch([]), cache_for(nesting) if own_cache is None else own_cache
    request = (schema.parse_traces if signal == "traces" else schema.parse_logs)(body)
    for group in request.groups[:]:
        scopes = group.scopes[:] or group.old_scopes
        try:
            resource = cache.read(group.resource.attributes[:])
        except FAULTS as error:
            reject(batch, _reason(error), sum(len(scoped.records) for scoped in scopes))
            continue
        for scoped in scopes:
            scope = scoped.scope.name.decode("utf-8", "replace")
            if version := scoped.scope.version:
                cache.skipped.append(("", version.decode("utf-8", "replace")))
            if signal == "traces":
                _read_spans(batch, scoped.records[:], resource, scope, cache, wanted)
            else:
                _read_logs(batch, scoped.records[:], resource, scope, cache)
    cache.trim()
    if own_cache is not None:
        batch.has_unread_fields = schema.has_unread_fields(signal, request)
    return batch


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, Unusable) else _DAMAGED


def _read_spans(
    batch: Batch,
    spans: list[Any],
    resource: Attributes,
    scope: str,
    cache: AttributeCache,
    wanted: Container[str] | None,
) -> None:
    add, read = batch.records.append, cache.read
    unwanted, likely = (by_keys := _filter_for(wanted or frozenset())).is_unwanted, by_keys.wanted_names
    last_trace, trace, filtering = b"", "", False
    for span in spans:
        if (trace_id := span.trace_id) != last_trace:
            last_trace, trace = trace_id, _hex(trace_id, 16)
            filtering = bool(wanted)
        span_id, parent_id = span.span_id, span.parent_id
        if not trace or len(span_id) != 8 or span_id == _NO_SPAN:
            reject(batch, NO_ID)
            continue
        record = Span(
            trace,
            span_id.hex(),
            parent_id.hex() if len(parent_id) == 8 and parent_id != _NO_SPAN else "",
            span.name.decode("utf-8", "replace"),
            start := span.start,
            end := span.end,
            {},
            resource,
            scope,
        )
        add(record)
        if start > LATEST or end > LATEST:
            record.start, record.end = min(start, LATEST), min(end, LATEST)
        raw = span.attributes[:]  # a slice is quicker to walk than the container
        span.ClearField("attributes")  # which leaves little for `has_unread_fields` to copy
        if dropped := span.dropped + span.dropped_events:
            record.dropped = dropped
        elif filtering and span.name not in likely and not span.events and unwanted(span.name, raw):
            batch.unread += (span.name, span.trace_state, *raw)
            continue
        try:
            record.attributes = read(raw)
            if (status := span.status) and status != _STATUS_OK:
                record.error = schema.parse_status(status).code == _STATUS_ERROR
            if state := span.trace_state:
                record.trace_state = state.decode("utf-8", "replace")
            if events := span.events:
                _read_events(record, events, cache)
        except FAULTS as error:
            if dropped or not wanted or not unwanted(span.name, raw):
                reject(batch, _reason(error))
                record.attributes = cache.only_texts(raw)
        # The rest of an agent's trace in this scope is likely to be the agent's too, and not worth filtering.
        filtering = False


class _SpanFilter:
    """Tells from its bytes alone that a span has no wanted name and no wanted key."""

    def __init__(self, wanted: Container[str]) -> None:
        self._wanted = wanted
        self._names: set[bytes] = set()
        self.wanted_names: set[bytes] = set()  # the next span of such a name is likely to be wanted too
        self._heads: set[bytes] = set()  # an attribute's first bytes: its key's tag, length and text

    def is_unwanted(self, name: bytes, raw: list[bytes]) -> bool:
        heads = [attribute[: 2 + attribute[1]] for attribute in raw if len(attribute) > 1]
        if name in self._names and self._heads.issuperset(heads):
            return True
        # Protobuf lets a value come before its key, and a long key's length takes two bytes.
        if any(head[0] != _KEY_TAG or head[1] > 127 for head in heads):
            return False
        if any(key.decode("utf-8", "replace") in self._wanted for key in (*(head[2:] for head in heads), name)):
            if len(self.wanted_names) < _MOST_REMEMBERED:
                self.wanted_names.add(name[:256])
            return False
        if len(self._names) + len(self._heads) > _MOST_REMEMBERED:
            self._names, self._heads = set(), set()
        self._names.add(name[:256])
        self._heads.update(heads)
        return True


_filter_for: Callable[[Any], _SpanFilter] = lru_cache(maxsize=8)(_SpanFilter)


def _read_events(record: Span, raw: Iterable[bytes], cache: AttributeCache) -> None:
    events = list(map(schema.parse_event, raw))
    record.dropped += sum(event.dropped for event in events)
    record.events = tuple(
        Event(event.name.decode("utf-8", "replace"), min(event.time, LATEST), cache.read(event.attributes[:]))
        for event in events
    )


def _read_logs(batch: Batch, logs: list[Any], resource: Attributes, scope: str, cache: AttributeCache) -> None:
    for log in logs:
        raw = log.attributes[:]
        try:
            attributes, body = cache.read(raw), cache.bodies[log.body]
        except FAULTS as error:
            reject(batch, _reason(error))
            attributes, body = cache.only_texts(raw), None
        name = text(log.event_name.decode("utf-8", "replace") or attributes.get("event.name"))
        ids, time = (_hex(log.trace_id, 16), _hex(log.span_id, 8)), min(log.time or log.observed, LATEST)
        batch.records.append(Log(*ids, name, time, body, attributes, resource, scope, log.dropped))


def _hex(id: bytes, size: int) -> str:
    return id.hex() if len(id) == size and any(id) else ""
