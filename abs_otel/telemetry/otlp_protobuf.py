"""OTLP protobuf to records."""

import math
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from abs_otel.telemetry.fields import LATEST, NO_ID, Unusable, collect
from abs_otel.telemetry.records import Attributes, Batch, Event, Log, Span


def read_request(signal: str, body: bytes, nesting: int) -> Batch:
    batch = Batch([])
    if signal == "traces":
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = _attributes(group.resource.attributes, nesting)
            for scoped in group.scope_spans:
                collect(batch, scoped.spans, lambda span: _span(span, resource, scoped.scope.name, nesting))
    else:
        for logs in ExportLogsServiceRequest.FromString(body).resource_logs:
            resource = _attributes(logs.resource.attributes, nesting)
            for inner in logs.scope_logs:
                collect(batch, inner.log_records, lambda log: _log(log, resource, inner.scope.name, nesting))
    return batch


def _id(raw: bytes, size: int) -> str:
    return raw.hex() if len(raw) == size and any(raw) else ""


def _span(span: Any, resource: Attributes, scope: str, nesting: int) -> Span:
    trace_id, span_id = _id(span.trace_id, 16), _id(span.span_id, 8)
    if not (trace_id and span_id):
        raise Unusable(NO_ID)
    return Span(
        trace_id,
        span_id,
        _id(span.parent_span_id, 8),
        span.name,
        min(span.start_time_unix_nano, LATEST),
        min(span.end_time_unix_nano, LATEST),
        _attributes(span.attributes, nesting),
        resource,
        scope,
        tuple(Event(e.name, min(e.time_unix_nano, LATEST), _attributes(e.attributes, nesting)) for e in span.events),
        span.status.code == 2,
        span.dropped_attributes_count
        + span.dropped_events_count
        + sum(e.dropped_attributes_count for e in span.events),
        span.trace_state,
    )


def _log(log: Any, resource: Attributes, scope: str, nesting: int) -> Log:
    attributes = _attributes(log.attributes, nesting)
    name = log.event_name or attributes.get("event.name")
    return Log(
        _id(log.trace_id, 16),
        _id(log.span_id, 8),
        name if isinstance(name, str) else "",
        min(log.time_unix_nano or log.observed_time_unix_nano, LATEST),
        _value(log.body, nesting),
        attributes,
        resource,
        scope,
        log.dropped_attributes_count,
    )


def _attributes(pairs: Any, nesting: int) -> Attributes:
    return {p.key: v for p in pairs if (v := p.value.string_value or _value(p.value, nesting)) is not None}


def _value(value: Any, nesting: int) -> Any:
    kind = value.WhichOneof("value")
    if kind in ("array_value", "kvlist_value"):
        if nesting <= 0:
            raise Unusable("a value is nested deeper than the limit (monitor.limits.nesting)")
        if kind == "array_value":
            return [_value(item, nesting - 1) for item in value.array_value.values]
        return _attributes(value.kvlist_value.values, nesting - 1)
    if kind is None or (kind == "double_value" and not math.isfinite(value.double_value)):
        return None
    return getattr(value, kind)
