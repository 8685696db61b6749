"""Spans from Phoenix's REST API: the console exporter's shape, with the OpenInference kind beside the attributes."""

from typing import Any

from abs_otel.telemetry.fields import text
from abs_otel.telemetry.formats import console
from abs_otel.telemetry.records import Span


def read_span(node: dict[str, Any]) -> Span:
    span = console.read_span(node)
    if (kind := text(node["span_kind"])) not in ("", "UNKNOWN"):
        span.attributes.setdefault("openinference.span.kind", kind)
    return span
