"""What is stored of a request, and that remembering earlier ones has no bearing on it."""

from contextlib import suppress

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from abs_otel.service.ingest import Ingest, Request
from abs_otel.spec.settings import MonitorSettings
from abs_otel.telemetry import Event, Log, otlp
from abs_otel.telemetry.otlp import protobuf_values
from abs_otel.telemetry.redaction import Redactor, request_redactor
from abs_otel.telemetry.redaction.texts import TextRedactor
from tests.support.spans import span
from tests.support.traffic import RECORDINGS, protobuf_requests

KEY, CARD, WANTED = b"k" * 32, "4111111111111111", frozenset({"gen_ai.operation.name"})


def stored(ingest, signal, body, wanted=WANTED):
    return ingest.decode_for_store(Request(signal, "protobuf", body), wanted)[0].body


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_stream_of_requests_is_redacted_as_each_is_alone(name, monkeypatch):
    monkeypatch.setattr(request_redactor, "_KEPT", 30_000)
    monkeypatch.setattr(protobuf_values, "_KEPT", 20_000)
    chosen = {"presets": ["email", "card", "phone", "credential"], "patterns": [r"\b4417\b"]}
    ingest = Ingest(MonitorSettings(redact=chosen), KEY)
    for signal, body in list(protobuf_requests(name)) * 2:
        alone = Redactor(*chosen.values(), KEY).redact(otlp.decode(signal, body).records)
        assert ingest.decode(Request(signal, "protobuf", body), None).records == alone


@pytest.mark.parametrize(
    "value",
    [CARD, int(CARD), float(CARD), CARD.encode(), [["a", CARD]], {"a": {"b": int(CARD)}}, f"{'a ' * 3000}{CARD}"],
    ids=["text", "integer", "float", "bytes", "list", "map", "long text"],
)
def test_a_value_is_replaced_each_time_and_wherever_it_comes(value):
    ingest, own = Ingest(MonitorSettings(), KEY), span("t", "s", **{"gen_ai.operation.name": "chat"})
    with_event, with_resource = span("t", "e"), span("t", "r")
    with_event.events, with_resource.resource = (Event("e", 1, {"paid": value}),), {"paid": value}
    records = span("t", "a", paid=value, **own.attributes), with_event, with_resource, Log("", "", "", 1, value, {}, {})
    for record in records * 2:
        for signal, body in otlp.encode([own, record]):
            assert CARD not in repr(otlp.decode(signal, stored(ingest, signal, body)).records)


@pytest.mark.parametrize("length", range(46, 60))
def test_a_span_that_is_no_agents_is_redacted_though_a_length_looks_like_a_digit(length):
    ((signal, body),) = otlp.encode([span("t", "query", note=CARD.ljust(length))])
    assert CARD.encode() not in stored(Ingest(MonitorSettings(), KEY), signal, body)


@pytest.mark.parametrize(
    "write",
    [
        lambda scoped: setattr(scoped.spans[0].status, "message", "unread"),
        lambda scoped: scoped.spans[0].links.add().attributes.add(key="unread"),
        lambda scoped: scoped.scope.attributes.add(key="unread"),
        lambda scoped: setattr(scoped, "schema_url", "https://bob:unread@schemas.example/1"),
    ],
    ids=["status", "link", "scope", "schema"],
)
def test_text_that_nothing_reads_is_not_stored(write):
    ingest = Ingest(MonitorSettings(), KEY)
    ((signal, body),) = otlp.encode(records := [span("t", "s", **{"gen_ai.operation.name": "chat"})])
    assert stored(ingest, signal, body) is body
    write((request := ExportTraceServiceRequest.FromString(body)).resource_spans[0].scope_spans[0])
    kept = stored(ingest, signal, request.SerializeToString())
    assert (b"unread" in kept, otlp.decode(signal, kept).records) == (False, records)


def _twice(pairs):
    pairs.add(key="paid").value.string_value = CARD
    pairs.add(key="paid").value.string_value = "yes"


def _without_value(pairs):
    pairs.add(key=CARD)


@pytest.mark.parametrize("write", [_twice, _without_value])
@pytest.mark.parametrize(
    "place",
    [
        lambda group: group.resource.attributes,
        lambda group: group.scope_spans[0].spans[0].attributes,
        lambda group: group.scope_spans[0].spans[0].events.add().attributes,
        lambda group: group.scope_spans[0].spans[0].attributes.add(key="a").value.kvlist_value.values,
        lambda group: group.resource.attributes.add(key="a").value.array_value.values.add().kvlist_value.values,
        lambda group: group.scope_logs[0].log_records[0].attributes,
        lambda group: group.scope_logs[0].log_records[0].body.kvlist_value.values,
    ],
    ids=["resource", "span", "event", "map", "map in a list", "log", "body"],
)
def test_a_secret_that_decoding_leaves_out_is_not_stored_however_often_it_comes(place, write):
    records = [span("t", "s", **{"gen_ai.operation.name": "chat"}), Log("", "", "", 1, {}, {}, {})]
    (_, traces), (_, logs) = otlp.encode(records)
    ingest, bodies = Ingest(MonitorSettings(), KEY), {}
    for signal, request in (
        ("traces", ExportTraceServiceRequest.FromString(traces)),
        ("logs", ExportLogsServiceRequest.FromString(logs)),
    ):
        with suppress(AttributeError):  # the place is the other signal's
            write(place((request.resource_spans if signal == "traces" else request.resource_logs)[0]))
            bodies[signal] = request.SerializeToString()
    assert bodies
    for signal, body in list(bodies.items()) * 3:
        kept = stored(ingest, signal, body)
        assert CARD.encode() not in kept
        assert otlp.decode(signal, kept).records == otlp.decode(signal, body).records
    assert stored(ingest, "traces", traces) is traces


@pytest.mark.parametrize(("version", "is_kept"), [(CARD, False), ("0.57b0", True)])
def test_a_scopes_version_is_kept_unless_it_is_a_secret(version, is_kept):
    request = ExportTraceServiceRequest.FromString(otlp.encode([span("t", "s")])[0][1])
    request.resource_spans[0].scope_spans[0].scope.version = version
    assert (
        version.encode() in stored(Ingest(MonitorSettings(), KEY), "traces", request.SerializeToString())
    ) is is_kept


def test_own_patterns_hold_for_text_that_is_not_in_the_records():
    request = ExportTraceServiceRequest.FromString(otlp.encode([span("t", "s")])[0][1])
    request.resource_spans[0].scope_spans[0].scope.version = "ACCT-123456"
    ingest = Ingest(MonitorSettings(redact={"patterns": [r"ACCT-\d+"]}), KEY)
    assert b"ACCT-123456" not in stored(ingest, "traces", request.SerializeToString(), None)


@pytest.mark.parametrize(
    ("attributes", "secret"),
    [
        ({"a": f'{{"a":{CARD}e0}}'}, CARD),
        ({"a": ["api\tkey=Abc123"]}, "Abc123"),
        ({"password\n": "Abc123"}, "Abc123"),
        ({"a": [{"password\n": "Abc123"}]}, "Abc123"),
        ({"a": "call\\x20me 4155550134"}, "4155550134"),
        ({"a": "[" * 20_000 + '"password: Abc123"' + "]" * 20_000}, "Abc123"),
    ],
    ids=["exponent", "tab", "line break", "nested line break", "escaped space", "too deep for JSON"],
)
def test_odd_writings_are_redacted(attributes, secret):
    ingest = Ingest(MonitorSettings(redact={"presets": ["card", "phone", "credential"]}), KEY)
    assert secret.encode() not in stored(ingest, *otlp.encode([span("t", "s", **attributes)])[0], None)


def test_a_request_that_redaction_failed_on_neither_fails_nor_exposes_the_next(monkeypatch):
    ingest, redact = Ingest(MonitorSettings(), KEY), TextRedactor.redact
    monkeypatch.setattr(
        TextRedactor, "redact", lambda self, text, *more: 1 / 0 if "bad" in text else redact(self, text, *more)
    )
    with pytest.raises(ZeroDivisionError):
        stored(ingest, *otlp.encode([span("t", "s", first=f"bad {CARD}", second=CARD)])[0], None)
    assert CARD.encode() not in stored(ingest, *otlp.encode([span("t", "s", second=CARD)])[0], None)
