"""Records to OTLP export requests."""

from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from abs_otel.telemetry.otlp.decoding import Signal
from abs_otel.telemetry.records import Attributes, Log, Record, Span


def encode(records: Iterable[Record]) -> list[tuple[Signal, bytes]]:
    """A protobuf request for each signal that has records. Decoding it gives those records again, in order."""
    traces, logs = ExportTraceServiceRequest(), ExportLogsServiceRequest()
    last: dict[type, tuple[Record | None, Any, Any]] = dict.fromkeys((Span, Log), (None, None, None))
    for record in records:
        is_span = isinstance(record, Span)
        before, group, scoped = last[type(record)]
        if before is None or before.resource != record.resource:
            group, scoped = (traces.resource_spans if is_span else logs.resource_logs).add(), None
            _write_attributes(group.resource.attributes, record.resource)
        if scoped is None or before is None or before.scope != record.scope:
            scoped = (group.scope_spans if is_span else group.scope_logs).add()
            scoped.scope.name = record.scope
        last[type(record)] = record, group, scoped
        if isinstance(record, Span):
            _write_span(scoped.spans, record)
        else:
            _write_log(scoped.log_records, record)
    bodies: list[tuple[Signal, bytes]] = [("traces", traces.SerializeToString()), ("logs", logs.SerializeToString())]
    return [(signal, body) for signal, body in bodies if body]


def _write_span(spans: Any, span: Span) -> None:
    message = spans.add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id),
        name=span.name,
        start_time_unix_nano=span.start,
        end_time_unix_nano=span.end,
        dropped_attributes_count=min(span.dropped, 2**32 - 1),
        trace_state=span.trace_state,
    )
    if span.error:
        message.status.code = 2
    _write_attributes(message.attributes, span.attributes)
    for event in span.events:
        _write_attributes(message.events.add(name=event.name, time_unix_nano=event.time).attributes, event.attributes)


def _write_log(logs: Any, log: Log) -> None:
    message = logs.add(
        trace_id=bytes.fromhex(log.trace_id),
        span_id=bytes.fromhex(log.span_id),
        event_name=log.event_name,
        time_unix_nano=log.time,
        dropped_attributes_count=log.dropped,
    )
    _write_value(message.body, log.body)
    _write_attributes(message.attributes, log.attributes)


def _write_attributes(pairs: Any, attributes: Attributes) -> None:
    for key, value in attributes.items():
        if type(value) is str:
            pairs.add(key=key).value.string_value = value
        else:
            _write_value(pairs.add(key=key).value, value)


def _write_value(message: Any, value: Any) -> None:
    match value:
        case str():
            message.string_value = value
        case bool():
            message.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            message.int_value = value
        case int() | float():
            message.double_value = value
        case bytes():
            message.bytes_value = value
        case dict():
            message.kvlist_value.SetInParent()
            _write_attributes(message.kvlist_value.values, value)
        case list() | tuple():
            message.array_value.SetInParent()
            for item in value:
                _write_value(message.array_value.values.add(), item)
