"""Small traces for the tests of telemetry."""

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from abs_otel.telemetry import Event, Span

TRACE, SPAN = "00f1e2d3c4b5a69788796a5b4c3d2e1f", "a1b2c3d4e5f60718"
NOON = 1_790_000_000 * 10**9


def span(**fields):
    return {"traceId": TRACE, "spanId": SPAN, "name": "work", "startTimeUnixNano": "1", "endTimeUnixNano": "2"} | fields


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def sdk_spans(exporter=None):
    """A failed child and its parent, from the real SDK. The parent loses one attribute to the limit."""
    memory = InMemorySpanExporter()
    provider = TracerProvider(
        resource=Resource({"service.name": "shop"}), span_limits=SpanLimits(max_span_attributes=4)
    )
    for each in filter(None, [memory, exporter]):
        provider.add_span_processor(SimpleSpanProcessor(each))
    tracer = provider.get_tracer("agent")
    with tracer.start_as_current_span(
        "turn", start_time=NOON, attributes=dict.fromkeys("abcde", "café 😀"), end_on_exit=False
    ) as turn:
        tool = tracer.start_span(
            "tool", start_time=NOON + 1000, attributes={"n": 0, "r": 0.5, "b": False, "l": ["x", "y"]}
        )
        tool.add_event("note", {"k": ""}, NOON + 2000)
        tool.set_status(StatusCode.ERROR)
        tool.end(NOON + 3000)
    turn.end(NOON + 4000)
    provider.shutdown()
    return memory.get_finished_spans()


def expected_spans(spans):
    tool, turn = (f"{each.context.span_id:016x}" for each in spans)
    trace, resource = f"{spans[0].context.trace_id:032x}", {"service.name": "shop"}
    attributes, events = {"n": 0, "r": 0.5, "b": False, "l": ["x", "y"]}, (Event("note", NOON + 2000, {"k": ""}),)
    return [
        Span(trace, tool, turn, "tool", NOON + 1000, NOON + 3000, attributes, resource, "agent", events, True),
        Span(
            trace,
            turn,
            "",
            "turn",
            NOON,
            NOON + 4000,
            dict.fromkeys(spans[1].attributes, "café 😀"),
            resource,
            "agent",
            dropped=1,
        ),
    ]
