"""The duties of an OTLP server."""

import gzip
import json
import zlib

import grpc
import pytest
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as GrpcMetrics
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpans
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as HttpMetrics
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from abs_otel.telemetry.otlp import encode
from tests.support.monitor import running_monitor
from tests.support.spans import project, span, turn

PROTOBUF, JSON, LIMIT = "application/x-protobuf", "application/json", 6 << 20


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("receiver")
    with running_monitor(folder, project(folder, more_config=f"limits: {{request_size: {LIMIT}}}")) as monitor:
        yield monitor
        assert "Traceback" not in monitor.log


def body_of(records):
    return encode(records)[0][1]


def as_json(records):
    spans = [
        {
            "traceId": each.trace_id.upper(),
            "spanId": each.span_id,
            "parentSpanId": each.parent_id,
            "startTimeUnixNano": str(each.start),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in each.attributes.items()],
        }
        for each in records
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}], "unknown": 1}).encode()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("compression", "compress"),
    [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)],
)
@pytest.mark.parametrize(
    ("content_type", "write", "empty"), [(PROTOBUF, body_of, b""), (f"{JSON}; charset=utf-8", as_json, b"{}")]
)
def test_every_form_of_body_is_read(monitor, request, content_type, write, empty, compression, compress, chunked):
    body = compress(write(turn(name := request.node.name)))
    answer = monitor.post(
        "traces", iter([body[:9], body[9:]]) if chunked else body, content_type, Content_Encoding=compression
    )
    assert (answer.status_code, answer.content) == (200, empty)
    assert answer.headers["Content-Type"] == content_type.partition(";")[0]
    assert len(monitor.conversation(name)["steps"]) == 4


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_an_empty_request_succeeds(monitor, signal):
    assert monitor.post(signal, b"").status_code == monitor.post(signal, b"{}", JSON).status_code == 200
    assert monitor.send_grpc([(signal, b"")]) == [b""]


def test_langfuses_path_is_served(monitor):
    url, body = f"{monitor.http_url}/api/public/otel/v1/traces", body_of(turn("langfuse"))
    monitor.client.post(url, content=body, headers={"Content-Type": PROTOBUF}).raise_for_status()
    assert monitor.conversation("langfuse")


def test_a_span_with_no_id_costs_only_itself(monitor):
    request = ExportTraceServiceRequest.FromString(body_of(turn("partly")))
    request.resource_spans[0].scope_spans[0].spans.add(name="nameless")
    body = request.SerializeToString()
    for answer in (monitor.post("traces", body).raise_for_status().content, *monitor.send_grpc([("traces", body)])):
        partly = ExportTraceServiceResponse.FromString(answer).partial_success
        assert (partly.rejected_spans, bool(partly.error_message)) == (1, True)
    assert monitor.conversation("partly")
    assert monitor.total("abs_records_rejected_total", signal="traces") == 2


@pytest.mark.parametrize(
    ("body", "headers", "status", "message"),
    [
        (b"\xff\xff", {}, 400, "not an OTLP protobuf request"),
        (b"plain", {"Content_Encoding": "gzip"}, 400, "not valid gzip"),
        (gzip.compress(bytes(99), mtime=0)[:-9], {"Content_Encoding": "gzip"}, 400, "not valid gzip"),
        (b"x", {"Content_Encoding": "snappy"}, 415, "use gzip"),
        (bytes(LIMIT + 1), {}, 413, "request_size"),
        (gzip.compress(bytes(LIMIT + 1), mtime=0), {"Content_Encoding": "gzip"}, 413, "request_size"),
        (b"", {"Origin": "https://elsewhere.example"}, 403, "web pages"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_is_a_status_in_the_type_of_the_request(monitor, body, headers, status, message):
    answer = monitor.post("traces", body, **headers)
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, PROTOBUF)
    assert message in Status.FromString(answer.content).message


def test_wrong_json_type_method_or_path_is_explained(monitor):
    answers = {
        400: monitor.post("traces", b'{"resourceSpans": [', JSON),
        404: monitor.post("spans", b"{}", JSON),
        405: monitor.client.get(f"{monitor.http_url}/v1/traces"),
        415: monitor.post("traces", b"{}", "text/plain"),
    }
    assert [answer.status_code for answer in answers.values()] == list(answers)
    assert all(answer.json()["message"] for answer in answers.values())


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_takes_more_than_its_default_4_mib_and_refuses_for_good_past_the_limit(monitor, compression):
    big = [span("big", "upload", image="x" * (5 << 20)), *turn(f"big {compression}")]
    monitor.send_grpc(encode(big), compression=compression)
    assert monitor.conversation(f"big {compression}")
    for body, code in ((body_of(big * 2), "RESOURCE_EXHAUSTED"), (b"\xff\xff", "INVALID_ARGUMENT")):
        with pytest.raises(grpc.RpcError) as refused:
            monitor.send_grpc([("traces", body)], compression=compression)
        assert refused.value.code().name == code
        assert "google.rpc.retryinfo-bin" not in dict(refused.value.trailing_metadata())


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_one_endpoint_serves_a_whole_sdk(monitor, monkeypatch, transport):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{getattr(monitor, transport)}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    spans, metrics = (GrpcSpans(), GrpcMetrics()) if transport == "grpc" else (HttpSpans(), HttpMetrics())
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    stated = {"abs.actor": "human", "abs.action": "approves", "session.id": f"sdk {transport}"}
    provider.get_tracer("test").start_span("approval", attributes=stated).end()
    provider.shutdown()
    assert monitor.conversation(f"sdk {transport}")["steps"][0]["action"] == "approves"
    meters = MeterProvider([reader := InMemoryMetricReader()])
    meters.get_meter("test").create_counter("tokens").add(1)
    assert metrics.export(reader.get_metrics_data()) == MetricExportResult.SUCCESS
    metrics.shutdown()
