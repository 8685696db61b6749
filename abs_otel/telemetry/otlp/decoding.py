"""An OTLP export request to records."""

from collections.abc import Container
from typing import Literal

from google.protobuf.message import DecodeError

from abs_otel import json_text
from abs_otel.errors import InputError
from abs_otel.telemetry.otlp import json_requests, protobuf_requests
from abs_otel.telemetry.otlp.protobuf_values import AttributeCache
from abs_otel.telemetry.record_fields import NESTING
from abs_otel.telemetry.records import Batch

Signal = Literal["traces", "logs"]
Encoding = Literal["protobuf", "json"]


def decode(
    signal: Signal,
    body: bytes,
    encoding: Encoding = "protobuf",
    *,
    nesting: int = NESTING,
    wanted: Container[str] | None = None,
    cache: AttributeCache | None = None,
) -> Batch:
    """The records of one uncompressed export request. Raises InputError only if the body as a whole is unreadable.

    With `wanted`, a span that has none of those as its name or a key, has no events and dropped nothing, may be
    given with only its IDs, name, times, scope and resource. That makes the spans that are no agent's much cheaper.
    A caller that redacts gives its own `cache`, and is also told if a protobuf request has no unread fields.
    """
    if encoding == "protobuf":
        try:
            return protobuf_requests.read_request(signal, body, nesting, wanted, cache)
        except DecodeError:
            raise InputError(
                f"the body is not an OTLP protobuf request for {signal}; check Content-Type and Content-Encoding"
            ) from None
    try:
        request = json_text.loads(body.decode("utf-8-sig", "replace").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON ({error}); check Content-Type and Content-Encoding") from None
    keys = json_requests.SPAN_KEYS if signal == "traces" else json_requests.LOG_KEYS
    if not isinstance(request, dict) or not all(isinstance(request.get(key) or [], list) for key in keys):
        raise InputError(f'the body is not an OTLP/JSON request; send an object with a "{keys[0]}" list')
    return json_requests.read_request(request, keys, nesting)
